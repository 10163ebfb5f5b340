import re
import shutil
import subprocess

import pytest
from servers import tool
from support import ROOT

from streamwatch import metrics


def test_every_rule_fires():
    subprocess.run([tool("promtool"), "check", "config", ROOT / "deploy" / "prometheus.yml"], check=True)
    subprocess.run([tool("promtool"), "test", "rules", ROOT / "tests" / "rules_test.yml"], check=True)
    rules, tested = (ROOT / "deploy" / "rules.yml").read_text(), (ROOT / "tests" / "rules_test.yml").read_text()
    assert set(re.findall(r"alert: (\w+)", rules)) == set(re.findall(r"- alertname: (\w+)", tested))


def test_the_rules_and_the_reference_name_real_metrics():
    real = {
        family.name for registry in (metrics.WORKER, metrics.MATCHER, metrics.DAEMON) for family in registry.collect()
    }
    real = {name.removeprefix("streamwatch_") for name in real if name.startswith("streamwatch_")}
    in_rules = re.findall(
        r"streamwatch_(\w+?)(?:_total|_bucket|_count)?\b", (ROOT / "deploy" / "rules.yml").read_text()
    )
    documented = re.findall(r"^\| `([a-z_]+?)(?:_total)?` ", (ROOT / "docs" / "metrics.md").read_text(), re.M)
    assert set(in_rules) <= real == set(documented)


@pytest.mark.parametrize("name", ["streamwatch", "streamwatch-worker", "streamwatch-matcher"])
def test_the_units_are_valid_and_hardened(name, tmp_path):
    text = (ROOT / "systemd" / f"{name}.service").read_text()
    assert "LimitCORE=0" in text
    unit = tmp_path / f"{name}.service"
    unit.write_text(
        text.replace("/opt/streamwatch/bin/streamwatch", shutil.which("true")).replace(
            "/bin/kill", shutil.which("true")
        )
    )
    subprocess.run([tool("systemd-analyze"), "verify", "--recursive-errors=no", unit], check=True)
    subprocess.run([tool("systemd-analyze"), "security", "--offline=true", "--threshold=25", unit], check=True)
