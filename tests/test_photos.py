"""Photos that are turned, huge or cluttered, and the folders that they come in."""

import os
import subprocess
import sys

import cv2
import numpy as np
import orl
import PIL.Image
import PIL.ImageOps
import pytest
from support import PORTRAITS

from streamwatch.errors import InputError
from streamwatch.faces.folders import people_in
from streamwatch.faces.photos import read_photo


@pytest.mark.parametrize("person", [5, 10, 30])
def test_a_photo_turned_without_exif_gives_the_upright_face(person, tmp_path):
    views = []
    for turns in range(4):
        cv2.imwrite(str(tmp_path / "a.png"), np.rot90(orl.photo(person, 1), turns))
        views.append(PORTRAITS.subject(tmp_path / "a.png"))
    assert all(view.bgr == views[0].bgr for view in views)


@pytest.mark.parametrize("name", ["a.png", "a.tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_exif_orientation_is_applied(orientation, name, tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    PIL.Image.fromarray(orl.photo(5, 1)).save(tmp_path / name, exif=exif)
    with PIL.Image.open(tmp_path / name) as saved:
        assert np.array_equal(read_photo(tmp_path / name), PIL.ImageOps.exif_transpose(saved))


def test_a_small_face_in_a_large_photo_is_measured_and_cut_at_full_size(tmp_path):
    face = cv2.resize(orl.photo(5, 1), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    photo = np.full((3000, 4000, 3), 60, np.uint8)
    photo[1000:1056, 2000:2046] = face
    cv2.imwrite(str(tmp_path / "a.jpg"), photo)
    view = PORTRAITS.subject(tmp_path / "a.jpg")
    assert view.eye_distance == pytest.approx(PORTRAITS.central(face).eye_distance, abs=1.5)
    assert view.width > 60 and 1990 < view.box[0] < 2020


def test_a_large_photo_of_machinery_has_no_face(tmp_path):
    random, photo = np.random.default_rng(0), np.full((3000, 4000, 3), 90, np.uint8)
    for x, y, radius, *colour in random.integers(
        (0, 0, 12, 0, 0, 0), (4000, 3000, 70, 60, 60, 160), (5000, 6)
    ).tolist():
        cv2.circle(photo, (x, y), radius, [colour[2] + tint for tint in (0, *colour[:2])], cv2.FILLED, cv2.LINE_AA)
        for hole in random.uniform(-0.5, 0.5, (3, 2)) * radius + (x, y):
            cv2.circle(photo, hole.astype(int).tolist(), radius // 7, (25, 25, 25), cv2.FILLED, cv2.LINE_AA)
    cv2.imwrite(str(tmp_path / "a.jpg"), photo)
    with pytest.raises(InputError, match="no face"):
        PORTRAITS.subject(tmp_path / "a.jpg")


def test_a_huge_photo_is_held_in_memory_once(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.new("RGBA", (8000, 6000)).save(tmp_path / "a.png", compress_level=1, exif=exif)
    program = (
        "import re, sys; from streamwatch.faces.photos import read_photo\n"
        "def peak(): return int(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])\n"
        "before = peak(); read_photo(sys.argv[1]); print(1024 * (peak() - before))"
    )
    assert int(subprocess.check_output([sys.executable, "-c", program, tmp_path / "a.png"])) < 1.8 * 4 * 8000 * 6000


def test_recycle_bins_are_not_people(tmp_path):
    for name in "#recycle", "@Recycle", "$Recycle.Bin", "Ada", "Ada/#recycle":
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.jpg").touch()
    assert people_in(tmp_path) == {"Ada": [tmp_path / "Ada" / "a.jpg"]}


def test_names_and_folders_that_cannot_be_read_are_refused_one_by_one(tmp_path):
    for name in b"Ren\xe9.jpg", b"Ren\xe8.jpg", b"Ada.jpg":
        (tmp_path / os.fsdecode(name)).touch()
    (tmp_path / "Grace").symlink_to(tmp_path / "unmounted")
    warnings = []
    people = people_in(tmp_path, warnings.append)
    assert people == {"Ada": [tmp_path / "Ada.jpg"], "Grace": [], r"Ren\xe8": [], r"Ren\xe9": []}
    assert len(warnings) == 3 and r"Ren\xe9.jpg: the name is not UTF-8" in warnings[2]
    with pytest.raises(InputError, match="Grace: No such file"):
        people_in(tmp_path)
