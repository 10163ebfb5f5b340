"""`replay --photo`, `--best`, `--clips`, the report, and the times of day."""

import hashlib
import re
import shutil
import tracemalloc
from datetime import UTC, datetime, timedelta
from pathlib import Path

import av
import cv2
import numpy as np
import orl
import pytest
from browsers import Browser
from looping import loop
from servers import wait_for
from support import CLIP, DATA, GALLERY, clip, json_lines, needs_data, streamwatch, verdict, walker

from streamwatch import InputError, Photo, Searcher, SeveralFaces
from streamwatch.cli.findings import conclude
from streamwatch.replay.chance import Compared
from streamwatch.replay.coverage import Coverage
from streamwatch.replay.inputs import footage_in
from streamwatch.replay.leads import leads_from
from streamwatch.replay.miss_rates import share_missed
from streamwatch.replay.one_file import Replayer
from streamwatch.replay.pieces import cut_up, joined, whole
from streamwatch.replay.results import FileResult, Keep
from streamwatch.replay.starts import Starts, in_recording_order
from streamwatch.replay.storing import check_start_times, store_alerts
from streamwatch.replay.tally import Grouping, Tally
from streamwatch.research.evaluation import chokepoint
from streamwatch.store import schema
from streamwatch.video.footage import Gap
from streamwatch.watchlist.from_folder import from_folder
from streamwatch.watchlist.from_photos import from_photos

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
PHOTO = GALLERY / "subject-05.jpg"


@pytest.fixture(scope="module")
def door(tmp_path_factory):
    """Two strangers, and then the person sought."""
    walkers = [walker(2, 0, 1), walker(9, 0, 1, sideways=(0.5, 0.5)), walker(5, 3, 4)]
    return clip(tmp_path_factory.mktemp("footage") / "door #1.mp4", walkers, seconds=7)


@pytest.fixture(scope="module")
def searcher():
    return Searcher(PHOTO, name="Ada")


@pytest.fixture(scope="module")
def handed_over(door, tmp_path_factory):
    """Written in one folder, and opened in another."""
    folder = tmp_path_factory.mktemp("case")
    (folder / "written").mkdir()
    cv2.imwrite(str(folder / "b.png"), orl.photo(5, 2))
    photos, outputs = (
        ("--photo", PHOTO, "--photo", folder / "b.png"),
        ("--report", "report.html", "--clips", "my clips"),
    )
    options = "--name", "Ada", "--best", 2, "--json", "--start-time", "2026-03-01 12:00Z"
    done = streamwatch("replay", door, *photos, *options, *outputs, cwd=folder / "written")
    return done, (folder / "written").rename(folder / "received")


def test_a_look_alike_who_comes_eight_seconds_later_is_no_lead_and_no_part_of_the_visit(searcher):
    [lead] = searcher.search(CLIP).leads
    assert lead.start < 1 and lead.end < 6 and len(lead.faces) == 4


def test_the_best_tracks_are_listed_whether_or_not_they_pass(handed_over):
    done, _ = handed_over
    first, second = json_lines(done)
    assert done.stderr.startswith("Looking for Ada, from 2 photos.")
    assert [(each["sought"], each["rank"], each["passed"], each["person"]) for each in (first, second)] == [
        ("Ada", 1, True, "Ada"),
        ("Ada", 2, False, None),
    ]
    assert 3 <= first["start"] < first["end"] <= 4 and first["seen_at"].startswith("2026-03-01T12:00:03")
    assert first["expected_strangers"] < 0.001 < second["expected_strangers"] <= 3


def test_the_report_plays_its_clips_and_reorders_its_leads_in_a_browser(handed_over, door, tmp_path):
    browser = Browser("chromium", tmp_path)
    try:
        browser.open((handed_over[1] / "report.html").as_uri())
        lengths = "return [...document.querySelectorAll('video')].map((each) => each.videoWidth && each.duration)"
        wait_for(lambda: all(browser.run(lengths)))
        assert len(browser.run(lengths)) == 2 and all(2.5 < seconds < 5.5 for seconds in browser.run(lengths))
        assert browser.texts(".standing") == ["Passes the threshold", "Under the threshold"]
        assert browser.run("return [...document.images].every((each) => each.naturalWidth > 0)")
        assert len(browser.all("img[alt=Scene]")) == len(browser.all(".timeline a")) == 2
        [page] = browser.texts("body")
        assert hashlib.sha256(door.read_bytes()).hexdigest() in page and "7 seconds of footage searched" in page
        assert "subject-05.jpg" in page and "b.png" in page and "by the start time that was given" in page
        tops = "return [...document.querySelectorAll('article')].map((each) => each.offsetTop)"
        by_strength = browser.run(tops)
        browser.run("document.querySelector('.by-time').click()")
        assert by_strength[0] < by_strength[1] and browser.run(tops)[0] > browser.run(tops)[1]
    finally:
        browser.close()


def test_a_clip_is_cut_from_a_format_without_an_index_and_boxes_the_face(searcher, door, tmp_path):
    with av.open(door) as source, av.open(tmp_path / "door.avi", "w") as target:
        stream = target.add_stream("mjpeg", 10, width=320, height=240, pix_fmt="yuvj420p", bit_rate=4_000_000)
        for frame in source.decode(video=0):
            target.mux(stream.encode(av.VideoFrame.from_ndarray(frame.to_ndarray(format="rgb24"))))
    result = searcher.search(tmp_path / "door.avi", best=3)
    paths = result.write_clips(tmp_path / "clips")
    assert len(set(paths)) == 3
    with av.open(paths[0]) as video:
        assert video.streams.video[0].codec_context.name == "h264"
        pictures = {round(frame.time, 1): frame.to_ndarray(format="bgr24") for frame in video.decode(video=0)}
    amber = {time: (np.abs(each.astype(int) - (0, 170, 255)).max(2) < 40).sum() for time, each in pictures.items()}
    assert amber[0.5] == amber[4.0] == 0 and amber[2.4] > 200
    (tmp_path / "door.avi").unlink()
    assert result.write_clips(tmp_path / "clips") == [None] * 3


def test_a_report_without_a_lead_shows_the_photo_and_no_stranger(door, tmp_path):
    result = Searcher(GALLERY / "subject-10.jpg").search(door)
    result.write_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert result.leads == [] and "No lead passes the threshold" in page and "Search for <bdi>subject-10" in page
    assert re.findall(r'<img alt="([^"]*)"', page) == ["Photo searched for"]


def test_coverage_tells_small_faces_and_lost_time_from_searched_ones():
    gaps = [Gap(10, 25, "damaged"), Gap(60, 90, "cut short")]
    file = FileResult(Path("a"), seconds=60, gaps=gaps, sizes={5: 2, 30: 1}, too_poor_sizes={3: 9, 14: 1})
    coverage = Coverage.of([file, FileResult(Path("b"), error="unreadable")])
    assert (coverage.seconds, coverage.compared, coverage.too_small, coverage.unclear) == (45, 3, 9, 1)
    assert [(size.label, size.tracks) for size in coverage.sizes] == [("4 to 6 px", 2), ("24 px or more", 1)]
    assert coverage.share_missed == pytest.approx((10 + 2 * share_missed(5.5) + share_missed(30)) / 13)
    assert not coverage.complete and coverage.problems[-1] == "b: unreadable"
    assert share_missed(3) == 1 and share_missed(5) > share_missed(8) > share_missed(24) > 0


@pytest.mark.parametrize("stretch", [1, 1.3])
def test_the_chance_of_a_score_follows_the_strangers_in_the_footage(stretch):
    scores = -np.log10(np.random.default_rng(0).random(5000)) * stretch
    compared = Compared.together(*(Compared.one(np.array([score]), False) for score in scores))
    assert compared.faces * compared.chance(2) == pytest.approx((scores >= 2).sum(), rel=0.3)


def test_a_group_photo_gets_a_numbered_sheet_and_a_choice(recogniser, door, tmp_path):
    small = np.pad(cv2.resize(orl.photo(5, 1), None, fx=0.5, fy=0.5), ((0, 56), (0, 0), (0, 0)), "edge")
    cv2.imwrite(str(tmp_path / "party.jpg"), np.hstack([small, orl.photo(9, 1)]))
    done = streamwatch("replay", door, "--photo", "party.jpg", cwd=tmp_path, status=2)
    assert "shows 2 faces" in done.stderr and "party-faces.jpg" in done.stderr and "party.jpg:2" in done.stderr
    assert cv2.imread(str(tmp_path / "party-faces.jpg")).shape[1] == 400
    with pytest.raises(SeveralFaces) as raised:
        from_photos(tmp_path / "party.jpg", None, recogniser.encoders, print)
    assert raised.value.count == 2
    for chosen, left in (f"{tmp_path}/party.jpg:1", True), (Photo(tmp_path / "party.jpg", face=2), False):
        [photo] = from_photos(chosen, None, recogniser.encoders, print).photos_of("party")
        assert (photo.view.box[0] < 30) == left
    with pytest.raises(InputError, match="no face 3; it shows 2"):
        from_photos(f"{tmp_path}/party.jpg:3", None, recogniser.encoders, print)


def test_photos_that_do_not_fit_their_names_are_noticed(recogniser, tmp_path):
    for name, photo in {"IMG_1": orl.photo(5, 1), "IMG_2": orl.photo(5, 2), "IMG_3": orl.photo(9, 1)}.items():
        cv2.imwrite(str(tmp_path / f"{name}.png"), photo)
    [doubt] = from_folder(tmp_path, recogniser.encoders, print).doubts
    assert doubt.startswith("IMG_1 and IMG_2 seem to be one person") and "--photo" in doubt
    sought = from_photos(tmp_path, None, recogniser.encoders, print)
    assert (sought.gallery.names, sought.photo_count) == ([tmp_path.name], 3)
    assert [each.partition(":")[0] for each in sought.doubts if "someone else" in each] == ["IMG_3.png"]


def test_a_weak_match_is_not_folded_into_a_visit_in_the_replay_or_the_store(store):
    tally = Tally(FileResult(Path("door"), started=NOON), Keep(), Grouping.for_gallery(1))
    scores = 1.5, 7, 2, 6
    tally.add_matches([verdict("subject-05", n, 3 * n, 3 * n + 1, score) for n, score in enumerate(scores)], {})
    result = tally.close()
    assert [(each.best.score, each.best.start, each.best.end) for each in result.alerts] == [
        (1.5, 0, 1),
        (7, 3, 10),
        (2, 6, 7),
    ]
    for _ in range(2):
        store_alerts(store, result)
    with store.reading() as connection:
        assert len(connection.execute(schema.alerts.select()).all()) == 3


def test_the_store_gets_no_near_miss_and_no_guessed_time(store, door, tmp_path):
    with pytest.raises(InputError, match="does not say when it begins; give --start-time"):
        check_start_times([door])
    (tmp_path / "settings.toml").write_text('state_dir = "state"')
    dated = shutil.copy(door, tmp_path / "door_20260301_120000.mp4")
    done = streamwatch("replay", dated, "--store", "--best", 2, "--config", tmp_path / "settings.toml")
    assert done.stdout.count("passes the threshold") == 1 and "under the threshold" in done.stdout
    with store.reading() as connection:
        assert [len(connection.execute(table.select()).all()) for table in (schema.alerts, schema.scenes)] == [1, 1]


def test_one_start_time_serves_consecutive_files(tmp_path):
    for name in "part10.mp4", "part9.mp4", "part11.mp4":
        (tmp_path / name).touch()
    files = in_recording_order(footage_in([tmp_path], print))
    assert [path.stem for path in files] == ["part9", "part10", "part11"]
    with pytest.raises(InputError, match="in one folder"):
        in_recording_order([Path("door/1.mp4"), Path("yard/1.mp4")])

    def started(*results):
        starts = Starts(NOON)
        for result in results:
            starts.assign(result)
        return [(each.started and (each.started - NOON).total_seconds(), each.time_source) for each in results]

    def file(**fields):
        return FileResult(Path("a"), **fields)

    cut_short = file(seconds=20, gaps=[Gap(20, 60, "cut short")], started=NOON, time_source="metadata")
    assert started(file(seconds=60), cut_short, file(error="unreadable"), file(seconds=60)) == [
        (0, "given"),
        (60, "consecutive"),
        (120, "consecutive"),
        (None, None),
    ]
    by_a_wrong_clock = [file(seconds=60, started=NOON + timedelta(hours=n), time_source="name") for n in (5, 6)]
    assert started(*by_a_wrong_clock) == [(0, "given"), (3600, "given")]


def test_a_time_that_rests_on_an_assumption_is_marked(searcher, door, tmp_path, capsys):
    with av.open(door) as source, av.open(tmp_path / "export.mp4", "w") as target:
        target.metadata["creation_time"] = "2026-03-01T12:00:00Z"
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in (each for each in source.demux() if each.size):
            packet.stream = stream
            target.mux(packet)
    result = searcher.search(tmp_path / "export.mp4")
    assert result.leads[0].fields()["time_source"] == "metadata"
    conclude(result, as_json=False, all_tracks=False)
    result.write_report(tmp_path / "report.html")
    printed, doubt = capsys.readouterr().out, "holds the time of recording, not of export"
    assert ":03?" in printed and doubt in printed and doubt in (tmp_path / "report.html").read_text()


def test_pieces_rank_as_one_and_memory_is_flat_over_ten_times_the_footage(recogniser, gallery, tmp_path):
    passing = clip(tmp_path / "a.mp4", [walker(2, 1, 1.6), walker(9, 1, 1.6, sideways=(0.5, 0.5))], seconds=4, rate=5)
    keep = Keep(best=2, illustrations=True)
    replayer, long = Replayer(recogniser, gallery, keep), loop(passing, tmp_path / "long.mp4", 20)
    once, held = replayer.replay(passing), []

    def pieces():
        for piece in cut_up(whole(long), seconds=4):
            yield replayer.replay_piece(piece)
            held.append(tracemalloc.get_traced_memory()[0])

    tracemalloc.start()
    result = joined(pieces(), keep)
    tracemalloc.stop()
    assert len(held) == 20 and min(held[-3:]) - min(held[2:5]) < 300_000  # Keeping each piece's best would take 2 MB.
    assert result.compared.faces == 20 * once.compared.faces > 0
    leads, alone = (leads_from(each.ranked, [each]) for each in (result, once))
    assert len(leads) == 2 * len(gallery.names) and all(lead.scene and lead.faces for lead in leads)
    assert len({(lead.person, lead.verdict.track) for lead in leads}) == len(leads)
    assert leads[0].score == pytest.approx(alone[0].score, abs=0.3)


@needs_data
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_in_tiny_real_footage_the_right_person_is_among_the_best_three(tmp_path):
    folder = DATA / "chokepoint"
    chokepoint.shrink(folder / "door.mp4", (200, 150), tmp_path / "door.mp4")
    truth = chokepoint.Truth(folder)
    result = Searcher(gallery=folder / "gallery").search(tmp_path / "door.mp4", best=3)
    right = {
        each.person for each in result.leads if truth.person_at(each.box_time, 4 * np.array(each.box)) == each.person
    }
    assert len(result.people) == 22 and len(right) >= 20
    # One search stands for 22, as nobody's ranking depends on who else is sought.
    alone = Searcher(folder / "gallery" / "p09.jpg").search(tmp_path / "door.mp4", best=3)
    assert [each.box for each in alone.leads] == [each.box for each in result.leads if each.person == "p09"]
