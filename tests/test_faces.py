import cv2
import numpy as np
import pytest
from support import ALIGNER, FINDER, LENS, pictures, view, walker

from streamwatch.arrays import unit
from streamwatch.faces.alignment import TEMPLATE, eye_distance, similarity, transform
from streamwatch.faces.encoders import BundledEncoder, small_copy
from streamwatch.faces.picture import Still
from streamwatch.faces.quality import MIN_QUALITY, band_of, is_grey
from streamwatch.faces.runtime import PIXELS, WEIGHTS, Network
from streamwatch.faces.views import crop
from streamwatch.simulation.corridor import EYE_DISTANCE_METRES
from streamwatch.tracklet import MAX_CROP_SIDE


def scene(eyes_apart):
    depth = EYE_DISTANCE_METRES * LENS.focal_length / eyes_apart
    return next(pictures([walker(5, sideways=(0, 0), depth=(depth, depth))]))


@pytest.mark.parametrize("eyes_apart", [4.5, 6, 9, 16, 30, 55, 110, 170])
def test_faces_are_found_and_measured_from_ten_pixels_to_frame_filling(eyes_apart):
    close, scale = scene(20), eyes_apart / 20
    centre = FINDER.find(Still(close), [Still(close).bounds])[0].centre * scale
    resized = cv2.resize(
        close, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    )
    image = cv2.getRectSubPix(resized, (640, 480), centre.round() - 0.5)
    [face] = FINDER.find(Still(image), [Still(image).bounds])
    seen = crop(Still(image), face).measured(ALIGNER)
    assert seen.eye_distance == pytest.approx(eyes_apart, rel=0.1)
    assert max(seen.width, seen.height) <= MAX_CROP_SIDE


def test_a_small_face_is_cropped_at_its_own_resolution():
    picture = Still(scene(9))
    [face] = FINDER.find(picture, [picture.bounds])
    seen = crop(picture, face).measured(ALIGNER)
    assert eye_distance(seen.shot[1]) == pytest.approx(seen.eye_distance)


def test_an_empty_corridor_has_no_faces():
    picture = Still(next(pictures([])))
    assert FINDER.find(picture, [picture.bounds]) == []


def test_the_similarity_fit_undoes_a_known_one():
    motion = cv2.getRotationMatrix2D((10, 20), 33, 0.4)
    assert similarity(transform(TEMPLATE, motion), TEMPLATE) == pytest.approx(cv2.invertAffineTransform(motion))


@pytest.mark.parametrize(("distance", "band"), [(3.9, None), (4, 0), (6, 1), (8, 2), (12, 3), (15, 4), (400, 4)])
def test_the_eye_distance_chooses_the_band(distance, band):
    assert band_of(distance) == band


@pytest.mark.parametrize("grey", [False, True])
def test_infrared_pictures_are_told_from_colour(grey):
    picture = Still(next(pictures([walker(5)], grey=grey)))
    [face] = FINDER.find(picture, [picture.bounds])
    assert is_grey(crop(picture, face).measured(ALIGNER)) == grey


def test_the_8_bit_copies_are_of_the_bundled_weights_and_agree_with_them(tmp_path):
    assert [Network(WEIGHTS / f"{name}.onnx").input for name in ("encoder", "resnet", "detector")] == [PIXELS] * 3
    (tmp_path / "encoder.onnx").symlink_to(WEIGHTS / "encoder.onnx")
    (tmp_path / "encoder.int8.onnx").symlink_to(WEIGHTS / "detector.int8.onnx")
    shots = [view(person).shot for person in range(1, 11)]
    exact, rough = (unit(each.encode(shots)) for each in (BundledEncoder(tmp_path / "encoder.onnx"), BundledEncoder()))
    assert 0.975 < np.vecdot(exact, rough).min() < 0.99999


def test_an_embeddings_length_falls_with_what_the_view_shows(recogniser):
    image, points = shot = view(5).shot
    shots = [shot, small_copy(shot), (np.full_like(image, 120), points)]
    sharp, small, blank = recogniser.encoders.encode(shots).quality
    assert sharp > 0.8 > 0.65 > small > MIN_QUALITY > blank
