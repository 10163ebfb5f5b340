"""Replays many files, one to a core, and gives their results in order."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator, MutableSequence, Sequence
from concurrent.futures import wait
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path

from streamwatch.config import Matching
from streamwatch.faces.folders import files_under
from streamwatch.ingest.footage import SUFFIXES
from streamwatch.machine import cores
from streamwatch.matching.search import Gallery
from streamwatch.pipeline.recogniser import Recogniser
from streamwatch.replay.one_file import Keep, Replayer
from streamwatch.replay.results import FileResult

_replayer: Replayer
_progress: MutableSequence[float]


def footage_in(paths: Sequence[Path]) -> list[Path]:
    """Each file once. A folder without any video stays in the list, to be reported as unreadable."""
    found: dict[Path, Path] = {}
    for path in paths:
        for file in (path.is_dir() and files_under(path, SUFFIXES)) or [path]:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def replay_all(
    files: Sequence[Path], recogniser: Recogniser, gallery: Gallery, keep: Keep, on_progress: Callable[[float], None]
) -> Iterator[FileResult]:
    """`on_progress` is told how many files' worth is done."""
    if len(files) == 1:
        yield Replayer(recogniser, gallery, keep).replay(files[0], on_progress)
        return
    context = multiprocessing.get_context("spawn")
    progress = context.RawArray("d", len(files))
    done, processes = 0, min(cores(), len(files))
    while done < len(files):
        pool = ProcessPoolExecutor(processes, context, _start, (recogniser.settings, gallery, keep, progress))
        try:
            for future in [pool.submit(_replay, index, files[index]) for index in range(done, len(files))]:
                while wait([future], 0.2).not_done:
                    on_progress(sum(progress))
                yield future.result()
                done += 1
        except BrokenProcessPool:
            # Only with one file at a time is it known which of them crashed the decoder.
            if processes == 1:
                yield FileResult(files[done], error="the decoder crashed or ran out of memory")
                done += 1
            processes = min(cores(), len(files)) if processes == 1 else 1
        finally:
            if done < len(files):
                for child in multiprocessing.active_children():
                    child.terminate()
            pool.shutdown(cancel_futures=True)


def _start(settings: Matching, gallery: Gallery, keep: Keep, progress: MutableSequence[float]) -> None:
    global _replayer, _progress
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _replayer, _progress = Replayer(Recogniser(settings), gallery, keep), progress


def _replay(index: int, path: Path) -> FileResult:
    result = _replayer.replay(path, lambda share: _progress.__setitem__(index, share))
    _progress[index] = 1
    return result
