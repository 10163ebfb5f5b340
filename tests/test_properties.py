"""What must hold for any input. The examples are drawn the same on every run."""

import gzip
from contextlib import suppress

import msgspec
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streamwatch.errors import InputError
from streamwatch.faces.detector import Face
from streamwatch.matching import model_file
from streamwatch.matching.search import Gallery, Probe, Scorer, Search
from streamwatch.tracking.tracker import MAX_GAP, Tracker
from streamwatch.tracklet import Tracklet, View
from streamwatch.transport import wire

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
places = st.floats(-1e5, 1e5) | st.floats(0, 24)
names = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=20)


@st.composite
def views(draw):
    width, height = draw(st.integers(1, 24)), draw(st.integers(1, 24))
    pixels = np.random.default_rng(draw(st.integers(0, 9))).bytes(3 * width * height)
    points = draw(st.tuples(*[st.tuples(places, places)] * 5))
    measures = (
        draw(st.integers(0, 9)),
        draw(st.floats(0, 1e9)),
        draw(st.tuples(*[places] * 4)),
        draw(places),
        draw(st.floats(0, 1)),
    )
    return View(*measures, points, width, height, pixels, draw(st.sampled_from([0, 1])))


tracklets = st.builds(
    Tracklet,
    names,
    st.integers(0, 2**62),
    st.integers(1, 10**6),
    st.booleans(),
    st.floats(0, 5),
    st.floats(5, 1e10),
    st.lists(views(), min_size=1, max_size=8).map(tuple),
)
messages = st.builds(
    wire.Message,
    names,
    names,
    st.integers(0, 2**61),
    tracklets | st.builds(wire.Status, st.dictionaries(names, st.booleans())),
)
damage = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 4), st.binary(max_size=4)), min_size=1, max_size=4)


def damaged(data, edits):
    for place, cut, inserted in edits:
        at = int(place * len(data))
        data = data[:at] + inserted + data[at + cut :]
    return data


@seeded
@given(messages)
def test_any_message_comes_through_the_wire_unchanged(message):
    assert wire.decode(wire.encode(message), wire.Message) == message


@seeded
@given(messages, damage)
def test_a_damaged_message_is_refused_or_is_a_valid_one(message, edits):
    with suppress(wire.WireError):
        decoded = wire.decode(damaged(wire.encode(message), edits), wire.Message)
        assert wire.decode(wire.encode(decoded), wire.Message) == decoded


@pytest.mark.parametrize("method", ["mds", "s2r2"])
@settings(seeded, max_examples=60)
@given(tracklets)
def test_whatever_the_wire_lets_through_is_judged_and_noise_matches_nobody(method, searches, recogniser, tracklet):
    verdicts = recogniser.matcher(searches[method]).judge(tracklet)
    assert verdicts and all(verdict.person is None and np.isfinite(verdict.score) for verdict in verdicts)


@pytest.fixture(scope="module")
def searches(recogniser, gallery):
    return {
        method: Search(Scorer(recogniser.model, method, recogniser.encoders), gallery) for method in ("mds", "s2r2")
    }


def face(x, y, size, score=0.9):
    return Face(np.array([x, y, size, size]), np.zeros((5, 2)), score, 1)


detections = st.builds(face, st.floats(0, 200), st.floats(0, 60), st.floats(7, 60), st.floats(0.45, 1))


@seeded
@given(st.lists(st.tuples(st.floats(0, 2), st.lists(detections, max_size=5)), max_size=25))
def test_a_face_goes_to_one_track_and_every_track_ends_once(frames):
    tracker, time, begun, ended = Tracker(), 0, set(), []
    for step, faces in frames:
        time += step
        seen, gone = tracker.update(faces, time)
        assert len({id(track.face) for track in seen}) == len(seen) and not set(seen) & {*gone, *ended}
        assert all(track.start <= track.end and time - track.end <= MAX_GAP for track in tracker.tracks)
        assert all(np.isfinite([*track.velocity, *track.pace]).all() for track in tracker.tracks)
        begun |= set(seen)
        ended += gone
    assert sorted(track.id for track in ended + tracker.end_all()) == sorted(track.id for track in begun)


@seeded
@given(st.lists(st.tuples(st.floats(0, 300), st.floats(-60, 60)), min_size=2, max_size=4), st.randoms())
def test_walkers_in_lanes_of_their_own_keep_one_track_each_through_missed_frames(walks, random):
    tracker, lanes = Tracker(), {}
    for number in range(30):
        faces = [face(x + speed * number / 10, 60 * lane, 20) for lane, (x, speed) in enumerate(walks)]
        visible = [each for each in faces if number < 2 or number % 3 == 0 or random.random() < 0.7]
        for track in tracker.update(random.sample(visible, len(visible)), number / 10)[0]:
            lanes.setdefault(track.id, set()).add(track.face.box[1])
    assert sorted(lanes.values(), key=min) == [{60 * lane} for lane in range(len(walks))]


@pytest.fixture(scope="module")
def small_model(recogniser, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "a.model"
    model = model_file.load(model_file.BUNDLED_FOR_RESNET)  # Its matrices are the smaller.
    model_file.save(msgspec.structs.replace(model, cohort=model.cohort[:20]), path)
    return path, path.read_bytes()


def loads_and_works_or_is_refused(path, recogniser):
    try:
        loaded = model_file.load(path)
    except InputError as error:
        return str(path) in str(error)
    gallery = Gallery(["a", "b"], np.tile(loaded.cohort[[0, -1]], 2))
    probes = (Probe([loaded.cohort[0]] * 2, band, grey) for band in range(5) for grey in (False, True))
    searches = [Search(Scorer(loaded, method, recogniser.encoders), gallery) for method in ("mds", "s2r2")]
    return all(np.isfinite(search.scores(probe)).all() for probe in probes for search in searches)


@settings(seeded, max_examples=40)
@given(damage)
def test_a_damaged_model_file_is_refused_by_name(small_model, recogniser, edits):
    path, data = small_model
    path.write_bytes(damaged(data, edits))
    assert loads_and_works_or_is_refused(path, recogniser)


@settings(seeded, max_examples=60)
@given(st.randoms(), st.sampled_from([None, 0, -1, 1e300, float("nan"), "a", b"", [], {}, [[2, 2], bytes(8)]]))
def test_a_model_with_any_part_replaced_works_or_is_refused(small_model, recogniser, random, value):
    path, data = small_model
    header, _, packed = data.partition(b"\n")
    parent = tree = msgspec.msgpack.decode(gzip.decompress(packed))
    key = random.choice(["bands"] * 6 + list(tree))
    while isinstance(child := parent[key], dict | list) and child and random.random() < 0.8:
        parent, key = child, random.choice(list(child) if isinstance(child, dict) else range(len(child)))
    parent[key] = value
    path.write_bytes(header + b"\n" + gzip.compress(msgspec.msgpack.encode(tree), 0))
    assert loads_and_works_or_is_refused(path, recogniser)
