import numpy as np
import pytest
from support import DATA, needs_data, streamwatch, write_people

from streamwatch.config import Matching
from streamwatch.faces.embeddings import POSSIBLY_SAME, PROBABLY_SAME, Embeddings
from streamwatch.replay.one_file import Replayer
from streamwatch.replay.results import Keep
from streamwatch.research.evaluation import chokepoint, false_alerts, measures
from streamwatch.research.evaluation.detection import average_precision
from streamwatch.research.evaluation.filmed import decided
from streamwatch.research.evaluation.study import Study
from streamwatch.simulation.filming import Camera
from streamwatch.training.people import in_split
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
    write_people(tmp_path / "faces", range(1, 15), (1, 4))
    write_people(tmp_path / "faces", range(15, 27), (1,))
    done = streamwatch("evaluate", "accuracy", "--faces", tmp_path / "faces", "-o", tmp_path / "out", env={})
    rows = [
        [cell.strip() for cell in line.split("|")[1:-1]] for line in done.stdout.splitlines() if "streamwatch, " in line
    ]
    rank_1 = {(row[0], row[1].split()[-1]): float(row[-1]) for row in rows}
    for size, least in ("6 px", 75), ("8 px", 88), ("12 px", 92):
        assert min(rank_1[size, "mds"], rank_1[size, "s2r2"]) >= least
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"results.md", "cmc.png", "by-eye-distance.png"}


@needs_data
def test_chokepoint_finds_each_half_with_no_wrong_name(monkeypatch):
    monkeypatch.setattr(chokepoint, "SIZES", chokepoint.SIZES[1:2])
    monkeypatch.setattr(chokepoint, "METHODS", ["mds"])
    monkeypatch.setattr(chokepoint, "ALIGNMENTS", 2)
    table, realigned = chokepoint.run(DATA, None, Matching())
    assert realigned.rows[0][1].startswith("0 of ")
    for half in table.rows[0][1].split(", "):
        found, wrong = half.split()
        assert int(found) >= 9 and wrong == "(0)"


@pytest.fixture(scope="module")
def held_out(tmp_path_factory):
    """120 enrolled people and 200 strangers of LFW, whom the bundled model has never seen."""
    folder, room = tmp_path_factory.mktemp("lfw"), {2: 120, 1: 200}
    for person in sorted((DATA / "lfw").iterdir()):
        photos = sorted(person.glob("*.jpg"))[:2]
        if photos and in_split(person.name, "report") and room[len(photos)]:
            room[len(photos)] -= 1
            (folder / person.name).mkdir()
            for photo in photos:
                (folder / person.name / photo.name).symlink_to(photo)
    return Study(folder, "all", Matching(), print)


@needs_data
def test_the_default_setting_finds_held_out_people(held_out):
    search, tracks = held_out.product.search(held_out.faces.features, held_out.enrolled), held_out.take(Camera(8))[1]
    found = [
        str(photo) in decided(tracks[at], search, 0.001).standing
        for at, photo in enumerate(held_out.enrolled)
        if at in tracks
    ]
    assert sum(found) >= 0.45 * len(held_out.enrolled)


@needs_data
@pytest.mark.parametrize("size", [10, 100])
def test_the_bundled_model_keeps_its_false_alert_rate(size, held_out, monkeypatch):
    rate = 0.05  # High enough to count its alerts in a few hundred tracks.
    monkeypatch.setattr(false_alerts, "RATES", (rate,))
    galleries = false_alerts.Galleries(
        held_out.product, held_out.faces, held_out.different, held_out.faces.first_photos, size
    )
    count = galleries.count(held_out.take(Camera(8))[1], held_out.photos)
    assert count.trials > 550 and 0.2 * rate < count.alerts[rate] / count.trials <= rate


@needs_data
@pytest.mark.parametrize("small", [False, True])
def test_likeness_says_how_rare_it_is_among_different_people(small, held_out):
    faces = Embeddings(np.split(held_out.faces.features, 2, axis=1)[small])
    likeness = faces.likeness(faces)[held_out.different]
    for level in POSSIBLY_SAME, PROBABLY_SAME:
        assert 0.3 < np.mean(likeness >= level) * 10**level < 3


@needs_data
def test_unrelated_footage_raises_no_alert(recogniser):
    gallery = from_folder(DATA / "chokepoint" / "gallery", recogniser.encoders, pytest.fail).gallery
    results = [Replayer(recogniser, gallery, Keep()).replay(path) for path in (DATA / "footage").glob("*.mp4")]
    assert [(result.problems, result.alerts) for result in results] == [([], [])] * 3
