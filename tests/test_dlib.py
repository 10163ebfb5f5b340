import numpy as np
import orl
from support import GALLERY, clip, cosine, json_lines, streamwatch, view, walker, write_people

from streamwatch.faces.dlib_faces import DlibLandmarks
from streamwatch.faces.other_encoders import DlibEncoder
from streamwatch.matching import model_file
from streamwatch.training import bands, probes
from streamwatch.training.train import Options, train


def test_dlibs_landmarks_agree_with_the_bundled_aligner():
    image, points = view(5).shot
    assert np.abs(DlibLandmarks().points(image, points) - points).max() < 2.5


def test_dlibs_resnet_tells_people_apart():
    first, again, other = DlibEncoder().encode([view(5, 1).shot, view(5, 4).shot, view(2).shot])
    assert cosine(first, again) > 0.95 > cosine(first, other)


def test_replay_with_dlib_end_to_end(tmp_path, monkeypatch):
    others = [person for person in orl.PEOPLE if person not in (2, 5)]
    write_people(tmp_path / "faces", others[:8], (1, 4))
    write_people(tmp_path / "faces", others[8:24], (1,))
    cohort = write_people(tmp_path / "cohort", others[24:], (1,))
    # dlib takes a tenth of a second a face, so the model is fitted on as few as will do.
    monkeypatch.setattr(probes, "CLIP_SECONDS", (0.1,))
    monkeypatch.setattr(bands, "FEWEST_STRANGER_PAIRS", 200)
    monkeypatch.setattr(probes, "PAIR_SECONDS", 0.2)
    monkeypatch.setattr(probes, "RECONSTRUCTED", 0)
    options = Options([cohort], takes=1, pairs=120, encoder_alone=True)
    model_file.save(train(tmp_path / "faces", "dlib", options, print), tmp_path / "a.model")
    footage = clip(tmp_path / "a.mp4", [walker(5, sideways=(-0.3, -0.3)), walker(2, sideways=(0.3, 0.3))])
    arguments = "--model", tmp_path / "a.model", "--encoder", "dlib", "--false-alert-rate", 0.02
    found = json_lines(streamwatch("replay", footage, "--gallery", GALLERY, "--json", "--all-tracks", *arguments))
    assert [track["person"] for track in sorted(found, key=lambda track: track["box"])] == ["subject-05", None]
