"""Finds the sample clip and gallery."""

from pathlib import Path


def folder() -> Path:
    package = Path(__file__).parents[1]
    # A wheel carries them inside the package; a checkout has them beside it.
    return package / "samples" if (package / "samples").is_dir() else package.parent / "samples"
