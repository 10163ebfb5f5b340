"""Finds people in surveillance video when their faces are small. Begin with `search` or `compare`."""

import os

# ONNX Runtime reports to its maker, and keeps a device id on disk, unless this is set before it is loaded.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__all__ = [
    "Comparison",
    "Coverage",
    "Feed",
    "InputError",
    "Lead",
    "Photo",
    "Result",
    "Searcher",
    "SeveralFaces",
    "__version__",
    "compare",
    "search",
]

TYPE_CHECKING = False  # Type checkers take it for typing's, which is slow to import.
if TYPE_CHECKING:
    from streamwatch.api import (
        Comparison,
        Coverage,
        Feed,
        InputError,
        Lead,
        Photo,
        Result,
        Searcher,
        SeveralFaces,
        compare,
        search,
    )

    __version__: str
else:

    def __getattr__(name: str) -> object:
        """The libraries are loaded on first use."""
        if name == "__version__":
            from importlib.metadata import version

            return version(__name__)
        if name in __all__:
            from streamwatch import api

            return getattr(api, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
