import numpy as np
import pytest
from msgspec.structs import replace
from support import clip, people, tracklet, view, walker

from streamwatch.faces.enrolment import Enroller
from streamwatch.matching import search
from streamwatch.matching.calibration import Calibration, threshold
from streamwatch.matching.search import Gallery, Probe, Scorer, Search
from streamwatch.research.evaluation.covered import COVERINGS


@pytest.fixture
def matcher(recogniser, gallery):
    return recogniser.matcher(recogniser.search(gallery))


def test_a_match_carries_its_views_and_a_stranger_carries_none(matcher):
    [match] = matcher.judge(tracklet([view(5, 2), view(5, 4)]))
    [stranger] = matcher.judge(tracklet([view(2, 2), view(2, 4)], track=2))
    assert (match.verdict, match.person, len(match.views)) == ("match", "subject-05", 2)
    assert (stranger.verdict, stranger.person, stranger.views) == ("no_match", None, ())
    assert [each.score for each in match.candidates] == sorted((each.score for each in match.candidates), reverse=True)


def test_one_lucky_frame_among_a_strangers_does_not_alert(matcher):
    verdicts = matcher.judge(tracklet([view(2, 1), view(2, 2), view(10, 1), view(2, 4), view(2, 5)]))
    assert [each.verdict for each in verdicts] == ["no_match"]


def test_two_people_in_one_track_are_judged_apart(matcher):
    matcher.judge(tracklet([view(5, 2), view(5, 4)], final=False))
    later = [replace(view(10, photo), number=10 + photo) for photo in (2, 4)]
    verdicts = matcher.judge(tracklet(later, update=2))
    assert [(each.person, each.frames) for each in verdicts] == [("subject-05", 2), ("subject-10", 2)]


@pytest.mark.parametrize(("later", "frames"), [(5, [4]), (10, [3, 3])])
def test_after_a_clear_match_one_view_says_whether_the_face_is_still_the_same(later, frames, matcher):
    matcher.judge(tracklet([view(5, 1), view(5, 2), view(5, 4)], final=False))
    views = [replace(view(later, photo), number=10 + photo) for photo in (1, 2, 4)]
    assert [each.frames for each in matcher.judge(tracklet(views, update=2))] == frames


@pytest.mark.parametrize("flaw", [{"eye_distance": 3.5}, {"confidence": 0.1}])
def test_a_poor_face_is_too_poor_and_not_a_stranger(flaw, matcher):
    [poor] = matcher.judge(tracklet([replace(view(5), **flaw)]))
    assert (poor.verdict, poor.person, poor.candidates) == ("too_poor", None, ())


def test_someone_enrolled_under_two_names_is_still_found(recogniser, gallery):
    twice = Gallery(["a", "b"], gallery.features[[0, 0]])
    [match] = recogniser.matcher(recogniser.search(twice)).judge(tracklet([view(5, 2), view(5, 4)]))
    assert match.verdict == "match"


def test_people_who_cross_are_each_found_once(replay, tmp_path):
    crossing = [
        walker(5, end=3, sideways=(-0.5, 0.5), depth=(2.8, 2.8)),
        walker(10, end=3, sideways=(0.5, -0.5), depth=(2.7, 2.7)),
    ]
    assert sorted(people(replay(clip(tmp_path / "a.mp4", crossing, seconds=3)))) == ["subject-05", "subject-10"]


def test_infrared_footage_is_matched(replay, tmp_path):
    assert people(replay(clip(tmp_path / "a.mp4", [walker(5)], grey=True))) == ["subject-05"]


@pytest.mark.parametrize(("people", "margin"), [(1, 6), (4, 3), (10, 2), (500, 2)])
def test_all_updates_together_spend_the_rate_less_its_margin(people, margin):
    chances = [10 ** -threshold(0.001, people, update) for update in (None, *range(1, 2000))]
    assert people * sum(chances) == pytest.approx(0.001 / margin, rel=0.001)


@pytest.mark.parametrize("size", [10, 500, 50_000])
def test_the_rate_holds_at_every_gallery_size(size):
    random = np.random.default_rng(0)
    calibration = Calibration.fit(random.gumbel(size=2_000_000))
    best_of_gallery = random.gumbel(np.log(size), size=400_000)
    rate = np.mean(calibration.score(best_of_gallery) >= threshold(0.01, size))
    assert 0.003 < rate <= 0.01


def test_a_lucky_first_frame_does_not_alert_while_the_track_goes_on(matcher):
    [early] = matcher.judge(tracklet([view(10, 1)], final=False))
    later = [replace(view(2, photo), number=10 + photo) for photo in (2, 4)]
    assert [each.verdict for each in (early, *matcher.judge(tracklet(later, update=2)))] == ["too_poor", "no_match"]


def test_a_late_update_that_only_the_last_could_call_a_match_contradicts_nothing(matcher):
    views = [view(5, 2), view(5, 4)]
    assert matcher.judge(tracklet(views, update=10**18, final=False)) == []
    assert [each.verdict for each in matcher.judge(tracklet(views, update=10**18 + 1))] == ["match"]


@pytest.mark.parametrize("method", ["mds", "s2r2"])
def test_a_large_gallerys_shortlist_keeps_the_best_score_and_raises_none(method, recogniser, gallery, monkeypatch):
    crowd = np.hstack([recogniser.model.cohort[:1100]] * 2) + np.random.default_rng(0).normal(0, 0.03, (1100, 1024))
    everyone = Gallery([""] * 1104, np.vstack([gallery.features, crowd]).astype(np.float32))
    probe = Probe([recogniser.encoders.encode_photo(view(5).shot)] * 2, 4, True)
    scorer = Scorer(recogniser.model, method, recogniser.encoders)
    quick = Search(scorer, everyone).scores(probe)
    monkeypatch.setattr(search, "LARGE_GALLERY", 10**9)
    exact = Search(scorer, everyone).scores(probe)
    assert quick.argmax() == 0 and (quick <= exact + 0.01).all()
    assert np.sort(quick)[-2:] == pytest.approx(np.sort(exact)[-2:], abs=0.01)


def test_a_score_does_not_depend_on_who_else_is_enrolled(recogniser, gallery):
    probe = Probe([recogniser.encoders.encode_photo(view(5).shot)], 4, True)
    alone, among = (Gallery(gallery.names[:count], gallery.features[:count]) for count in (1, 4))
    assert recogniser.search(alone).scores(probe)[0] == pytest.approx(
        recogniser.search(among).scores(probe)[0], abs=1e-3
    )


def test_two_masked_faces_need_more_to_match_than_two_bare_ones(recogniser, monkeypatch):
    def score(cover):
        photo, seen = (replace(each, bgr=cover(each.shot).tobytes()) for each in (view(5, 1), view(5, 1)))
        found = recogniser.search(Gallery(["a"], recogniser.encoders.enrol(photo.shot)[None]))
        return recogniser.matcher(found).judge(tracklet([seen]))[0].score

    covers = COVERINGS["Mask"], lambda shot: shot[0]
    masked, bare = map(score, covers)
    monkeypatch.setattr("streamwatch.matching.matcher.BOTH_MASKED_STRETCH", 1)
    assert list(map(score, covers)) == pytest.approx([1.6 * masked, bare])


@pytest.mark.parametrize("covering", COVERINGS.values())
def test_covered_faces_get_no_wrong_name_and_are_never_called_strangers(covering, recogniser):
    def covered(person, photo):
        return replace(seen := view(person, photo), bgr=covering(seen.shot).tobytes())

    persons, enroller = range(1, 25), Enroller(recogniser.encoders)
    for photo_of in view, covered:
        portraits = [enroller.from_view(photo_of(person, 1)) for person in persons]
        enrolled = Gallery(list(map(str, persons)), np.array([each.features for each in portraits]))
        matcher = recogniser.matcher(recogniser.search(enrolled))
        verdicts = [matcher.judge(tracklet([covered(person, 4)], track=person))[0] for person in persons]
        assert [each.track for each in verdicts if each.verdict != "too_poor" and each.person != str(each.track)] == []
    assert sum(each.flaw is None for each in portraits) <= 2
