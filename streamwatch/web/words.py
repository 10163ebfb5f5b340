"""What a face's size means, for someone who does not think in pixels."""

from typing import NamedTuple

from streamwatch.faces.quality import band_of


class FaceSize(NamedTuple):
    name: str
    meaning: str


TOO_SMALL = FaceSize("too small", "Faces this small are never matched. Zoom in, or move the camera closer.")
VERY_SMALL = FaceSize(
    "very small", "Most visits of listed people will be missed. Zoom in, or pair it with a PTZ camera."
)
BY_BAND = (
    VERY_SMALL,
    VERY_SMALL,
    FaceSize("small", "Many visits will be missed. Larger faces would help a lot."),
    FaceSize("fair", "Most visits will alert. Larger faces would still help."),
    FaceSize("good", "Larger faces would add little."),
)


def face_size(eye_distance: float) -> FaceSize:
    band = band_of(eye_distance)
    return TOO_SMALL if band is None else BY_BAND[band]
