"""Replay on a Dask cluster, and after an interruption."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
import trustme
from looping import loop
from servers import Program, free_port
from support import CLIP, GALLERY, clip, json_lines, streamwatch, walker

DASK = sys.executable, "-m", "dask"


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    (folder / "week").mkdir()
    for number in range(5):
        shutil.copy(CLIP, folder / "week" / f"{number}_20260301_14050{number}.mp4")
    loop(clip(folder / "a.mp4", [walker(10, 24, 26)], seconds=35, rate=5), folder / "week" / "long.mp4", 3)
    return folder


@pytest.fixture(scope="module")
def expected(archive):
    return streamwatch(*replay(), cwd=archive).stdout


def replay(*options, footage="week"):
    return "replay", footage, "--gallery", GALLERY, "--json", *options


def started(archive, *options):
    command = [sys.executable, "-m", "streamwatch", *map(str, replay(*options))]
    return subprocess.Popen(command, cwd=archive, stdout=subprocess.PIPE, text=True, start_new_session=True)


@contextmanager
def cluster(folder, workers, scheme="tcp", **environment):
    def program(*arguments):
        port, quiet = free_port(), ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        options = "--host", "127.0.0.1", "--protocol", scheme, *quiet
        return Program(folder, port, *DASK, *arguments, port, *options, **environment)

    with ExitStack() as running:
        address = f"{scheme}://127.0.0.1:{running.enter_context(program('scheduler', '--port')).port}"
        worker = "worker", address, "--nthreads", 1, "--no-nanny", "--local-directory", folder, "--worker-port"
        yield address, [running.enter_context(program(*worker)) for _ in range(workers)]


def test_a_cluster_gives_the_results_of_one_machine_although_a_worker_is_killed(archive, expected, tmp_path):
    with cluster(tmp_path, 2) as (address, workers), started(archive, "--cluster", address) as running:
        first = running.stdout.readline()
        workers[0].kill()
        assert first + running.stdout.read() == expected and len(expected.splitlines()) == 18
    assert running.returncode == 0


def test_off_loopback_a_cluster_needs_mutual_tls(archive, tmp_path):
    for address, message in (
        ("tcp://192.0.2.1:8786", "must begin with tls://"),
        ("tls://127.0.0.1:1", "name no CA file"),
    ):
        assert message in streamwatch(*replay("--cluster", address), cwd=archive, status=2).stderr
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "own.pem")
    files = {"CA_FILE": "ca.pem"} | {f"{role}__CERT": "own.pem" for role in ("SCHEDULER", "WORKER", "CLIENT")}
    settings = {f"DASK_DISTRIBUTED__COMM__TLS__{key}": str(tmp_path / name) for key, name in files.items()}
    with cluster(tmp_path, 1, "tls", **settings) as (address, _):
        assert len(json_lines(streamwatch(*replay("--cluster", address, footage=CLIP), env=os.environ | settings))) == 3


def test_an_interrupted_replay_resumes_unless_something_has_changed(archive, expected, tmp_path):
    with started(archive, "--resume", tmp_path / "kept") as running:
        running.stdout.readline()
        os.killpg(running.pid, signal.SIGKILL)
    kept = [path.read_bytes() for path in (tmp_path / "kept").glob("*.replayed")]
    assert kept and all(len(each) < 5000 and b"verdict\xa8no_match" not in each for each in kept)
    shutil.copytree(tmp_path / "kept", tmp_path / "copy")

    resumed = streamwatch(*replay("--resume", tmp_path / "kept"), cwd=archive)
    assert resumed.stdout == expected and f"Resuming: {len(kept)} of 6 files" in resumed.stderr
    assert not list((tmp_path / "kept").glob("*.replayed"))
    stricter = replay("--resume", tmp_path / "copy", "--false-alert-rate", 1e-9, footage="week/0_20260301_140500.mp4")
    assert "Resuming" not in streamwatch(*stricter, cwd=archive).stderr
    assert (
        "nothing of strangers"
        in streamwatch(*replay("--resume", tmp_path, "--all-tracks"), cwd=archive, status=2).stderr
    )
