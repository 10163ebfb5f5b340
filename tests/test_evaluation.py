import numpy as np
import pytest
from support import DATA, needs_data, streamwatch, write_people

from streamwatch.config import Matching
from streamwatch.replay.one_file import Replayer
from streamwatch.replay.results import Keep
from streamwatch.research.evaluation import chokepoint, measures
from streamwatch.research.evaluation.detection import average_precision
from streamwatch.watchlist.from_folder import from_folder


def test_a_face_that_was_not_found_is_a_miss_and_no_stranger():
    scores = np.array([[3, 1, 0], [2, 1, 0], [-np.inf] * 3])
    genuine = np.eye(3, dtype=bool)
    assert measures.identification(scores, genuine).cmc[:3] == pytest.approx([1 / 3, 2 / 3, 2 / 3])
    assert measures.found(scores, genuine, 0.5) == pytest.approx(1 / 3)
    assert measures.threshold_for(scores, 0.5) == 2.5


def test_the_interval_of_a_count_is_poissons():
    assert measures.interval(10) == pytest.approx((4.795, 18.390), rel=1e-3)


def test_average_precision():
    faces = np.array([[0, 0, 10, 10, 0], [50, 0, 10, 10, 0], [90, 0, 10, 10, 1]])
    detections = np.array([[0, 0, 10, 10, 0.9], [90, 0, 10, 10, 0.85], [25, 0, 10, 10, 0.8], [50, 0, 10, 10, 0.7]])
    assert average_precision([(detections, faces)], 8, 16) == pytest.approx((1 + 2 / 3) / 2)


def test_accuracy_on_filmed_orl_faces_has_not_dropped(tmp_path):
    write_people(tmp_path / "faces", range(1, 29), (1, 4))
    write_people(tmp_path / "faces", range(29, 41), (1,))
    done = streamwatch("evaluate", "accuracy", "--faces", tmp_path / "faces", "-o", tmp_path / "out", env={})
    rows = [
        [cell.strip() for cell in line.split("|")[1:-1]] for line in done.stdout.splitlines() if "streamwatch, " in line
    ]
    rank_1 = {(row[0], row[1].split()[-1]): float(row[-1]) for row in rows}
    for size, least in ("6 px", 75), ("8 px", 88), ("12 px", 92):
        assert min(rank_1[size, "mds"], rank_1[size, "s2r2"]) >= least
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"results.md", "cmc.png", "by-eye-distance.png"}


@needs_data
def test_chokepoint_finds_each_half_with_no_wrong_name():
    [table] = chokepoint.run(DATA, None, Matching())
    for half in table.rows[0][1].split(", "):
        found, wrong = half.split()
        assert int(found) >= 7 and wrong == "(0)"


@needs_data
def test_unrelated_footage_raises_no_alert(recogniser):
    gallery = from_folder(DATA / "chokepoint" / "gallery", recogniser.encoders, pytest.fail).gallery
    results = [Replayer(recogniser, gallery, Keep()).replay(path) for path in (DATA / "footage").glob("*.mp4")]
    assert [(result.problems, result.alerts) for result in results] == [([], [])] * 3
