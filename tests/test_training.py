import re

import cv2
import numpy as np
import onnx
import orl
import pytest
from onnx import helper, numpy_helper
from support import CLIP, GALLERY, IN_CLIP, clip, json_lines, streamwatch, view, walker, write_people

from streamwatch.errors import InputError
from streamwatch.faces.encoders import Encoders
from streamwatch.faces.runtime import WEIGHTS
from streamwatch.matching import model_file
from streamwatch.matching.calibration import threshold
from streamwatch.simulation.filming import Camera, Clip
from streamwatch.training.cohort import centroids
from streamwatch.training.scaling import measure_scaling
from streamwatch.training.site_calibration import fit_site

NOT_IN_CLIP = [person for person in orl.PEOPLE if person not in (5, 10, 21, 30)]


def pixel_encoder(path, channels_last=False):
    """An ArcFace-style file that knows nothing of faces: a random projection of the pixels."""
    weights = np.random.default_rng(0).normal(size=(112 * 112 * 3, 16)).astype(np.float32)
    shape = [1, 112, 112, 3] if channels_last else [1, 3, 112, 112]
    graph = helper.make_graph(
        [helper.make_node("Flatten", ["face"], ["row"]), helper.make_node("MatMul", ["row", "weights"], ["embedding"])],
        "pixels",
        [helper.make_tensor_value_info("face", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("embedding", onnx.TensorProto.FLOAT, [1, 16])],
        [numpy_helper.from_array(weights, "weights")],
    )
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    folder = write_people(tmp_path_factory.mktemp("faces"), NOT_IN_CLIP, (1, 4))
    for person in NOT_IN_CLIP[-10:]:
        small = cv2.resize(orl.photo(person, 6), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        cv2.imwrite(
            str(folder / f"s{person:02}" / "far.png"), cv2.copyMakeBorder(small, 8, 8, 8, 8, cv2.BORDER_REPLICATE)
        )
    return folder


def test_a_trained_model_serves_both_methods_and_only_its_own_encoder(faces, tmp_path):
    encoder, trained = pixel_encoder(tmp_path / "pixels.onnx"), tmp_path / "site.model"
    done = streamwatch(
        "train",
        faces,
        "-o",
        trained,
        "--encoder",
        encoder,
        "--takes",
        1,
        "--pairs",
        200,
        "--rbf-centres",
        4,
        "--dimensions",
        100,
    )
    assert "encoder: pixels.onnx" not in done.stderr and done.stderr.count("encoder: ") == 5
    assert sum(map(int, re.findall(r"\((\d+) real\)", done.stderr))) >= 3
    for method in "mds", "s2r2":
        arguments = "--model", trained, "--encoder", encoder, "--method", method, "--false-alert-rate", 0.02
        found = json_lines(streamwatch("replay", CLIP, "--gallery", GALLERY, "--json", *arguments))
        assert {"subject-05"} <= {alert["person"] for alert in found} <= set(IN_CLIP)
    refused = streamwatch("replay", CLIP, "--gallery", GALLERY, "--model", trained, status=2)
    assert "was trained for the encoder bundled" in refused.stderr and "pixels.onnx" in refused.stderr


def test_too_few_people_get_the_number_that_is_needed(tmp_path):
    done = streamwatch("train", write_people(tmp_path / "few", (1, 2), (1, 2)), "-o", tmp_path / "a.model", status=2)
    assert "needs 36 people" in done.stderr and "found 2 and 2" in done.stderr
    assert not (tmp_path / "a.model").exists()


@pytest.mark.parametrize("channels_last", [False, True])
def test_arcface_style_files_load_in_either_layout(channels_last, tmp_path):
    embeddings = Encoders(str(pixel_encoder(tmp_path / "a.onnx", channels_last))).encode([view(1).shot, view(2).shot])
    assert np.linalg.norm(embeddings.features[:, 512:], axis=1) == pytest.approx([1, 1])


def test_the_cohort_holds_nobodys_own_features():
    people = np.eye(31)
    weights = centroids(people)
    assert weights.shape == (10, 31)
    assert ((weights > 0).sum(1) == 3).all() and ((weights > 0).sum(0) <= 1).all()


def test_the_model_file_round_trips(recogniser, tmp_path):
    model_file.save(recogniser.model, tmp_path / "copy.model")
    copy = model_file.load(tmp_path / "copy.model")
    assert np.array_equal(copy.cohort, recogniser.model.cohort)
    assert copy.bands[2].calibrations == recogniser.model.bands[2].calibrations


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:5000], "damaged"),
        (lambda data: data[:9000] + bytes([data[9000] ^ 1]) + data[9001:], "damaged"),
        (lambda data: data.replace(b"model 2", b"model 3", 1), "newer streamwatch"),
        (lambda data: b"", "not a streamwatch model"),
    ],
)
def test_a_bad_model_file_is_explained(damage, message, tmp_path):
    (tmp_path / "bad.model").write_bytes(damage(model_file.BUNDLED.read_bytes()))
    with pytest.raises(InputError, match=message):
        model_file.load(tmp_path / "bad.model")


@pytest.mark.parametrize(
    ("inflation", "people", "real_matches"), [(1.4, 20, 0), (2.5, 20, 0), (2.5, 200, 0), (0.7, 20, 0), (1, 20, 60)]
)
def test_site_calibration_counts_the_strangers_who_matched_and_never_loosens(inflation, people, real_matches):
    best = inflation * (-np.log10(np.random.default_rng(0).random((3000, people)))).max(1)
    passed = best >= threshold(0.001, people)
    fit = fit_site(best[~passed], passed.sum() + real_matches, 12, people, 0.001, 1)
    assert fit.site.stretch == pytest.approx(max(inflation, 1), rel=0.1 if real_matches else 0.03)
    real_rate = people * 10 ** (-threshold(0.001, people) * fit.site.stretch / inflation)
    assert real_rate <= 0.001 and fit.false_alerts_per_day == pytest.approx(6 + real_matches / 500)


def test_site_calibration_refuses_footage_in_which_nearly_all_match():
    with pytest.raises(InputError, match="290 of 300 tracks match"):
        fit_site(np.ones(10), 290, 1, 20, 0.001, 1)


@pytest.mark.parametrize(
    ("scaling", "offset", "factor"), [("-1..1", 0, 1), ("0..1", 0.5, 2), ("0..255", 127.5, 1 / 128)]
)
def test_an_encoders_input_scaling_is_measured(scaling, offset, factor, tmp_path):
    network = onnx.load(WEIGHTS / "encoder.onnx")
    network.graph.input[0].name = "pixels"
    network.graph.initializer.extend(
        numpy_helper.from_array(np.float32(value), name) for name, value in (("offset", offset), ("factor", factor))
    )
    network.graph.node.insert(0, helper.make_node("Sub", ["pixels", "offset"], ["centred"]))
    network.graph.node.insert(1, helper.make_node("Mul", ["centred", "factor"], ["input"]))
    onnx.save(network, tmp_path / "own.onnx")
    named = [(str(person), view(person, photo)) for person in range(1, 13) for photo in (1, 4)]
    assert measure_scaling(tmp_path / "own.onnx", named) == scaling


def test_calibrate_refuses_too_little_footage(tmp_path):
    done = streamwatch("calibrate", CLIP, "--gallery", GALLERY, "-o", tmp_path / "site.model", status=2)
    assert "needs 200 tracks" in done.stderr and "gave 6" in done.stderr


def test_calibrate_counts_matches_and_stores_statistics_only(tmp_path):
    (tmp_path / "footage").mkdir()
    for photo in range(1, 8):
        for half in NOT_IN_CLIP[:18], NOT_IN_CLIP[18:]:
            sheet = Clip(
                [orl.shot(person, photo) for person in half], Camera(9, seconds=0.3), np.random.default_rng(photo)
            )
            (tmp_path / "footage" / f"{photo}-{half[0]}.mp4").write_bytes(sheet.mp4)
    clip(tmp_path / "footage" / "listed.mp4", [walker(5)])
    done = streamwatch("calibrate", tmp_path / "footage", "--gallery", GALLERY, "-o", tmp_path / "site.model")
    assert "count as strangers over the threshold" in done.stdout and "false alerts a day" in done.stdout
    site = model_file.load(tmp_path / "site.model").sites["mds"]
    assert 200 <= site.tracks <= 7 * 36 + 1 and site.stretch >= 1
    assert abs((tmp_path / "site.model").stat().st_size - model_file.BUNDLED.stat().st_size) < 200
