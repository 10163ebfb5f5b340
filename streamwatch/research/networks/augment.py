"""Turns a sharp training chip into what a poor camera would have seen."""

from fractions import Fraction

import av
import cv2
import numpy as np
from numpy.random import Generator

from streamwatch.arrays import Floats, Image, Shot
from streamwatch.faces.alignment import TEMPLATE_EYE_DISTANCE, align, framed, rescale, transform

SOURCE_SIZE = 112
SOURCE_POINTS = framed(SOURCE_SIZE, span=1.25)
SOURCE_EYE_DISTANCE = TEMPLATE_EYE_DISTANCE * SOURCE_SIZE / (76 * 1.25)
VIDEO_SHARE = 0.75
_PIXELS = np.stack(np.meshgrid(*[np.arange(SOURCE_SIZE, dtype=np.float32)] * 2), axis=-1)


def morph(first: Image, second: Image, random: Generator) -> Image:
    """A face that nobody has: patches of two, gently warped. It gives the teacher more people to describe."""
    share = 1 / (1 + np.exp(-_smooth_field(3, 1, random.uniform(0, 4), random)))
    blend = cv2.blendLinear(first, second, share, 1 - share)
    warp = _PIXELS + _smooth_field(5, 2, random.uniform(0, 2), random)
    return cv2.remap(blend, warp, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def _smooth_field(knots: int, channels: int, spread: float, random: Generator) -> Floats:
    coarse = random.normal(0, spread, (knots, knots, channels)).astype(np.float32)
    return cv2.resize(coarse, (SOURCE_SIZE, SOURCE_SIZE), interpolation=cv2.INTER_CUBIC)


def relight(image: Image, random: Generator) -> Image:
    """Another exposure, gamma, white balance and saturation; now and then infrared grey."""
    saturation = 0 if random.random() < 0.12 else random.uniform(0.5, 1.25)
    grey = np.tile((0.114, 0.587, 0.299), (3, 1))
    cast = 1 + random.normal(0, 0.05, (3, 1)) * (saturation > 0)
    image = cv2.transform(image, cast * (grey + saturation * (np.eye(3) - grey)))
    curve = (np.arange(256) / 255) ** np.exp(random.normal(0, 0.18)) * np.exp(random.triangular(-0.7, 0, 0.2))
    return cv2.LUT(image, np.clip(255 * curve + random.triangular(-8, 0, 25), 0, 255).astype(np.uint8))


def side_light(image: Image, random: Generator) -> Image:
    slope = random.normal(0, 0.13, 2).astype(np.float32)
    gain = 1 + (_PIXELS / SOURCE_SIZE * 2 - 1) @ slope
    return cv2.multiply(image, cv2.merge([gain] * 3), dtype=cv2.CV_8U)


def compress(image: Image, quality: int) -> Image:
    decoded = cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)
    assert decoded is not None
    return decoded


def compress_video(frames: list[Image], crf: int) -> list[Image]:
    """The frames after H.264. Their sides must be even."""
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    assert isinstance(encoder, av.VideoCodecContext) and isinstance(decoder, av.VideoCodecContext)
    encoder.height, encoder.width = frames[0].shape[:2]
    encoder.pix_fmt, encoder.time_base, encoder.thread_count, decoder.thread_count = "yuv420p", Fraction(1, 10), 1, 1
    encoder.options = {"crf": str(crf), "preset": "veryfast"}
    planes: list[Image] = [cv2.cvtColor(each, cv2.COLOR_BGR2YUV_I420) for each in frames]
    planar = [av.VideoFrame.from_ndarray(each, "yuv420p") for each in planes]
    packets = [packet for frame in (*planar, None) for packet in encoder.encode(frame)]
    decoded = [frame for packet in (*packets, None) for frame in decoder.decode(packet)]
    return [cv2.cvtColor(frame.to_ndarray(), cv2.COLOR_YUV2BGR_I420) for frame in decoded]


def photograph(chip: Image, eye_distance: float, frames: int, random: Generator) -> list[Shot]:
    """Small pictures of `chip` from one random camera, each at its own sub-pixel shift, with their true points."""
    scale = min(eye_distance / SOURCE_EYE_DISTANCE, 1)
    side = round(SOURCE_SIZE * scale)
    lens = random.uniform(0.1, 0.75) / scale
    smear = np.array([lens, lens])
    smear[random.integers(2)] *= 1 + (random.random() < 0.2) * random.uniform(0, 1.2)
    blurred = cv2.GaussianBlur(chip, (0, 0), smear[0], sigmaY=smear[1])
    noise, sharpening = random.uniform(0, 2.2) ** 2, max(random.uniform(-2, 1), 0)
    tilt = cv2.getRotationMatrix2D((SOURCE_SIZE / 2, SOURCE_SIZE / 2), random.normal(0, 6), 1)
    video = random.random() < VIDEO_SHARE
    left, top = (int(offset) for offset in random.integers(0, 8, 2))  # where the codec's blocks fall
    margins = top, (side + top) % 2, left, (side + left) % 2
    pictures, points = [], []
    # A video's first frame is a keyframe, which is better than most.
    for _ in range(frames + video):
        motion = tilt + np.c_[np.zeros((2, 2)), random.uniform(-0.5, 0.5, 2) / scale]
        moved = cv2.warpAffine(blurred, motion, chip.shape[:2], borderMode=cv2.BORDER_REPLICATE)
        small = cv2.resize(moved, (side, side), interpolation=cv2.INTER_AREA).astype(np.float32)
        small += sharpening * (small - cv2.blur(small, (3, 3))) + random.normal(0, noise, (side, side, 1))
        pictures.append(cv2.copyMakeBorder(small.clip(0, 255).round().astype(np.uint8), *margins, cv2.BORDER_REPLICATE))
        points.append(rescale(transform(SOURCE_POINTS, motion), side / SOURCE_SIZE) + np.array([left, top]))
    if video:
        return list(zip(compress_video(pictures, int(random.triangular(12, 20, 32))), points, strict=True))[1:]
    quality = int(random.triangular(35, 92, 100))
    return [(compress(picture, quality), seen) for picture, seen in zip(pictures, points, strict=True)]


def misplace(template: Floats, error: float, random: Generator) -> Floats:
    """`template` turned, scaled and shifted by about `error` of its eye distance."""
    turn = np.exp(complex(*random.normal(0, error, 2)))
    points = template @ (1, 1j)
    shift = complex(*random.normal(0, error * abs(points[1] - points[0]), 2))
    moved = (points - points.mean()) * turn + points.mean() + shift
    return np.column_stack([moved.real, moved.imag])


def degrade(chip: Image, eye_distance: float, template: Floats, size: int, random: Generator) -> Image:
    """`chip` relit, filmed at `eye_distance` and aligned to `template`; at times the mean of a few frames."""
    frames = 1 if eye_distance > 14 or random.random() < 0.55 else int(random.integers(2, 7))
    pictures = photograph(side_light(relight(chip, random), random), eye_distance, frames, random)
    aligned = [align(picture, points, template, size) for picture, points in pictures]
    return np.asarray(np.mean(aligned, axis=0), np.float32)
