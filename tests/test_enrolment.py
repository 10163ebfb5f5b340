import shutil
import struct
import zlib

import cv2
import numpy as np
import orl
import PIL.Image
import pytest
from support import CLIP, GALLERY, cosine, json_lines, streamwatch

from streamwatch.errors import InputError
from streamwatch.faces.alignment import align, framed
from streamwatch.faces.enrolment import Enroller
from streamwatch.faces.folders import people_in
from streamwatch.watchlist.examining import examine
from streamwatch.watchlist.from_folder import from_folder

PHOTO = PIL.Image.fromarray(cv2.resize(orl.photo(5, 1), None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC))


def rotated_by_exif(path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PHOTO.rotate(90, expand=True).save(path, exif=exif)


def with_hidden_pixels(path):
    pixels = np.array(PHOTO.convert("RGBA"))
    hidden = np.dstack([cv2.resize(orl.photo(9, 1), PHOTO.size), np.zeros(pixels.shape[:2], np.uint8)])
    PIL.Image.fromarray(np.hstack([pixels, hidden])).save(path)


SAVED = {
    "exif.jpg": rotated_by_exif,
    "phone.heic": PHOTO.save,
    "alpha.png": with_hidden_pixels,
    "grey.jpg": lambda path: PHOTO.convert("L").save(path),
    "cmyk.jpg": lambda path: PHOTO.convert("CMYK").save(path),
    "palette.png": lambda path: PHOTO.convert("P", palette=PIL.Image.Palette.ADAPTIVE).save(path),
    "deep-grey.png": lambda path: cv2.imwrite(str(path), np.array(PHOTO.convert("L")).astype(np.uint16) * 257),
    "deep-colour.png": lambda path: cv2.imwrite(str(path), np.array(PHOTO).astype(np.uint16) * 257),
    "deep.tiff": lambda path: cv2.imwrite(str(path), np.array(PHOTO.convert("L")).astype(np.uint16) * 257),
    "fifty-megapixels.JPG": lambda path: PHOTO.convert("L").resize((6440, 7840)).save(path, "JPEG"),
    "passport.jpg": lambda path: cv2.imwrite(str(path), align(*orl.shot(5, 1), framed(400), 400)),
    "really-a-png.jpg": lambda path: PHOTO.save(path, "PNG"),
}


@pytest.fixture(scope="module")
def enroller(recogniser):
    return Enroller(recogniser.encoders)


@pytest.mark.parametrize("name", SAVED)
def test_a_photo_as_people_save_it_enrols_as_the_plain_one_does(name, enroller, tmp_path):
    PHOTO.save(tmp_path / "plain.jpg")
    SAVED[name](tmp_path / name)
    assert name in [path.name for paths in people_in(tmp_path).values() for path in paths]
    plain, saved = (enroller.portrait(tmp_path / each).features for each in ("plain.jpg", name))
    assert cosine(plain, saved) > (0.8 if name == "passport.jpg" else 0.94)  # That crop cuts the forehead off.


def png_header(width, height):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
        + chunk(b"IDAT", b"")
    )


REFUSED = {
    "no face found": lambda path: cv2.imwrite(str(path), np.full((200, 200), 99, np.uint8)),
    "two faces": lambda path: cv2.imwrite(str(path), np.hstack([orl.photo(5, 1), orl.photo(9, 1)])),
    "not a picture": lambda path: path.write_text("hello"),
    "damaged picture": lambda path: path.write_bytes(cv2.imencode(".png", orl.photo(5, 1))[1].tobytes()[:900]),
    "limit of 120 megapixels": lambda path: path.write_bytes(png_header(12_000, 12_000)),
    "120 megapixels": lambda path: path.write_bytes(png_header(90_000, 90_000)),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_a_bad_photo_is_refused_by_name_and_the_others_enrol(reason, recogniser, tmp_path):
    (tmp_path / "Ada").mkdir()
    REFUSED[reason](tmp_path / "Ada" / "bad.png")
    PHOTO.save(tmp_path / "Ada" / "good.jpg")
    warnings = []
    sought = from_folder(tmp_path, recogniser.encoders, warnings.append)
    [warning] = warnings
    assert "bad.png" in warning and reason in warning
    assert (sought.gallery.names, sought.missing) == (["Ada"], [])


def test_a_bystander_far_behind_does_not_stop_a_photo(enroller, tmp_path):
    photo = np.pad(np.array(PHOTO), ((0, 0), (0, 120), (0, 0)))
    photo[:112, -92:] = orl.photo(9, 1)
    cv2.imwrite(str(tmp_path / "photo.png"), photo)
    assert enroller.portrait(tmp_path / "photo.png").view.eye_distance > 80


def test_another_face_under_a_name_is_questioned_not_merged(enroller, tmp_path):
    for name, photo in {"a.png": orl.photo(10, 1), "b.png": orl.photo(5, 1), "c.png": orl.photo(5, 2)}.items():
        cv2.imwrite(str(tmp_path / name), photo)
    examined = examine(enroller, sorted(tmp_path.iterdir()))
    assert list(examined.accepted) == [1, 2] and "different person" in examined.refused[0]


def test_clutter_is_ignored_and_names_are_kept_as_typed(tmp_path):
    for name in ".DS_Store", "Thumbs.db", "notes.txt", "._Ada.jpg", "O'Brien-Ng, Jr..jpg", "Zoe\u0308.jpg", "李明.JPG":
        (tmp_path / name).touch()
    (tmp_path / "__MACOSX").mkdir()
    assert sorted(people_in(tmp_path)) == ["O'Brien-Ng, Jr.", "Zoë", "李明"]


def test_an_empty_gallery_is_an_error(recogniser, tmp_path):
    with pytest.raises(InputError, match="gallery is empty"):
        from_folder(tmp_path, recogniser.encoders, print)


def test_a_person_without_a_usable_photo_is_named_and_fails_the_run(tmp_path):
    shutil.copy(GALLERY / "subject-05.jpg", tmp_path)
    (tmp_path / "Grace").mkdir()
    done = streamwatch("replay", CLIP, "--gallery", tmp_path, "--json", status=2)
    assert [alert["person"] for alert in json_lines(done)] == ["subject-05"]
    assert "no usable photo: Grace" in done.stderr
