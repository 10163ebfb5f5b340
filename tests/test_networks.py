import json
import zipfile

import cv2
import numpy as np
import orl
import pytest
import torch
from support import cosine, streamwatch, view

from streamwatch.faces.runtime import WEIGHTS, open_network
from streamwatch.research.networks import sources
from streamwatch.research.networks.optimisation import Schedule, optimise
from streamwatch.research.networks.scenes import Scenes
from streamwatch.research.networks.teacher import Teacher


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    """Made from small data sets in the layouts of the public ones."""
    root = tmp_path_factory.mktemp("sets")
    photos = {f"lfw/Person_{n}/Person_{n}_0001.jpg": orl.photo(n, 1) for n in range(1, 9)}
    photos |= {f"muct/jpg/i{n:03}qa-fn.jpg": orl.photo(n, 1) for n in (10, 11)}
    photos["utk/25_0_0_2017.jpg"] = orl.photo(12, 1)
    photos["wider/WIDER_train/images/0--Parade/a.jpg"] = np.pad(orl.photo(5, 1), ((40, 40), (60, 60), (0, 0)))
    photos["wider/WIDER_train/images/0--Parade/b.jpg"] = photos["sun/a/wall.jpg"] = np.full((90, 90, 3), 80, np.uint8)
    for name, photo in photos.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(root / name), photo)
    (root / "wider/wider_face_split").mkdir()
    (root / "wider/wider_face_split/wider_face_train_bbx_gt.txt").write_text(
        "0--Parade/b.jpg\n0\n0 0 0 0 0 0 0 0 0 0 \n0--Parade/a.jpg\n2\n68 55 76 92 0 0 0 0 0 0 \n5 5 4 4 2 0 0 1 0 0 \n"
    )
    sources.write_chips(
        root / "chips.zip", [root / "lfw"], [root / "muct"], [root / "utk"], root / "wider", pytest.fail
    )
    streamwatch("networks", "scenes", root / "scenes.zip", "--wider", root / "wider", "--faceless", root / "sun")
    return root


def test_chips_leave_half_of_the_people_out(archives):
    folders = [name.partition("/")[0] for name in zipfile.ZipFile(archives / "chips.zip").namelist()]
    assert folders.count("_") == 2
    assert [name for name in folders if name.startswith("muct")] == ["muct011"]
    assert 0 < sum(name.startswith("Person") for name in folders) < 8


def test_scenes_carry_boxes_and_model_labelled_points(archives):
    empty, parade, wall = json.loads(zipfile.ZipFile(archives / "scenes.zip").read("faces.json")).values()
    assert empty == wall == []
    assert [(row[:4], row[14:]) for row in parade] == [([68, 55, 76, 92], [0, 1]), ([5, 5, 4, 4], [1, 0])]


def test_a_windows_points_stay_inside_their_box_with_the_left_eye_first(archives):
    scenes, random = Scenes(archives / "scenes.zip"), np.random.default_rng(0)
    faces = np.vstack([scenes.window(random)[1][:1] for _ in range(60)])
    points = faces[:, 4:14].reshape(-1, 5, 2)
    assert ((points > faces[:, None, :2]) & (points < faces[:, None, :2] + faces[:, None, 2:4])).all()
    assert (points[:, 0, 0] < points[:, 1, 0]).all()


def test_the_teacher_gives_what_its_file_gives():
    rgb = np.random.default_rng(0).uniform(-1, 1, (1, 3, 112, 112)).astype(np.float32)
    maps = Teacher(WEIGHTS / "encoder.onnx").stages(torch.tensor(rgb))
    assert (
        cosine(maps[-1][0].float().numpy(), open_network(WEIGHTS / "encoder.onnx").run(None, {"input": rgb})[0][0])
        > 0.99
    )


def test_the_loop_lowers_a_loss():
    torch.manual_seed(0)
    network, pictures = torch.nn.Conv2d(3, 2, 3), torch.randn(8, 3, 8, 8)
    wanted = torch.nn.Conv2d(3, 2, 3)(pictures).detach()
    losses = lambda _: iter([(network(pictures) - wanted).square().mean()])  # noqa: E731
    checkpoints = list(optimise(network, losses, Schedule(0.03, 0.05)))
    assert checkpoints[-1].loss < checkpoints[0].loss / 2


def train(network, archive, output, *options, status=0):
    arguments = network, archive, output, "--minutes", 0.001, "--threads", 1, *options
    return streamwatch("networks", "train", *arguments, status=status)


@pytest.mark.parametrize(
    ("network", "archive", "side"), [("encoder", "chips", 112), ("aligner", "chips", 40), ("detector", "scenes", 64)]
)
def test_training_resumes_from_the_bundled_weights(network, archive, side, archives, tmp_path):
    teacher = ("--teacher", WEIGHTS / "encoder.onnx") * (network == "encoder")
    train(network, archives / f"{archive}.zip", tmp_path / "new.onnx", *teacher)
    picture = cv2.resize(view(5).image, (side, side)).transpose(2, 0, 1)[None].astype(np.float32)
    picture = picture / 127.5 - 1 if network == "encoder" else picture
    sessions = open_network(WEIGHTS / f"{network}.onnx"), open_network(tmp_path / "new.onnx")
    before, after = (session.run(None, {session.get_inputs()[0].name: picture})[0].ravel() for session in sessions)
    assert not np.array_equal(before, after)
    assert cosine(before, after) > 0.99


def test_a_new_encoder_starts_by_imitating_its_teacher(archives, tmp_path):
    teacher = "--teacher", WEIGHTS / "encoder.onnx"
    done = train("encoder", archives / "chips.zip", tmp_path / "new.onnx", "--from-scratch", *teacher)
    assert np.isfinite(float(done.stdout.split()[-1]))
    assert open_network(tmp_path / "new.onnx").get_outputs()[0].shape[1] == 512
