"""Shares files, and the pieces of long ones, out among processes, and gives their results in order."""

import os
import signal
import threading
import time
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from loky import ProcessPoolExecutor

from streamwatch.config import Matching, Visits
from streamwatch.config.cameras import Framing, Speed
from streamwatch.errors import InputError
from streamwatch.machine import ONE_THREAD, cores
from streamwatch.matching.recogniser import Recogniser
from streamwatch.matching.search import Gallery
from streamwatch.replay.one_file import Replayer
from streamwatch.replay.pieces import Joining, Piece, PieceResult, cut_up, whole
from streamwatch.replay.results import FileResult, Keep
from streamwatch.replay.tally import Grouping
from streamwatch.replay.tracking import Progress

CRASHED = "the decoder crashed or ran out of memory"
FILES_AHEAD = 32
"""For each process, how far the others may run ahead of a slow file."""
ENVIRONMENT = ONE_THREAD | {"PYTHONFAULTHANDLER": ""}
"""Of the processes. A crash is reported in one line, without the dump that loky would add."""
_replayers: dict[str, Replayer] = {}


@dataclass(frozen=True)
class Job:
    """All that another process needs to give the same results as this one."""

    matching: Matching
    speed: Speed
    gallery: Gallery
    keep: Keep
    fingerprint: str
    """Of the recogniser."""
    framing: Framing = field(default_factory=Framing)
    visits: Visits = field(default_factory=Visits)
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def install(self) -> None:
        recogniser = Recogniser(self.matching, self.speed.provider)
        if recogniser.fingerprint != self.fingerprint:
            raise InputError("a worker has another release, model or encoder than this machine")
        _replayers[self.token] = self.replayer(recogniser)

    def replayer(self, recogniser: Recogniser) -> Replayer:
        return Replayer(recogniser, self.gallery, self.keep, self.speed, self.framing, self.visits)

    def uninstall(self) -> None:
        _replayers.pop(self.token, None)


class _Begun:
    """A file whose pieces are in the pool. Each is let go as soon as it and those before it are done."""

    def __init__(self, path: Path, job: Job, pool: Executor) -> None:
        self._path, self._job, self._pool = path, job, pool
        self._joining = Joining(path, job.keep, Grouping.for_gallery(len(job.gallery.names), job.visits))
        self.tasks: deque[Future[PieceResult | list[Piece]]] = deque([pool.submit(_begin, job.token, whole(path))])
        self._pieces, self._crashed = 1, False

    def collect(self, crashes: tuple[type[Exception], ...]) -> None:
        while self.tasks and self.tasks[0].done():
            try:
                outcome = self.tasks.popleft().result()
            except crashes:
                self._crashed = True
                continue
            if isinstance(outcome, list):
                self.tasks.extend(self._pool.submit(_replay, self._job.token, piece) for piece in outcome)
                self._pieces = len(outcome)
            elif not self._crashed:
                self._joining.add(outcome)

    @property
    def progress(self) -> float:
        return 1 - sum(not task.done() for task in self.tasks) / self._pieces

    def result(self) -> FileResult:
        return FileResult(self._path, error=CRASHED) if self._crashed else self._joining.result()


def replay_here(files: Sequence[Path], job: Job, recogniser: Recogniser, on_progress: Progress) -> Iterator[FileResult]:
    """`on_progress` is told how many files' worth is done."""
    if len(files) == 1 and (len(pieces := cut_up(whole(files[0]))) == 1 or cores() == 1):
        yield job.replayer(recogniser).replay_pieces(pieces, on_progress)
        return
    done, alone = 0, False
    while done < len(files):
        pool = ProcessPoolExecutor(cores(), initializer=_start, initargs=(job, os.getpid()), env=ENVIRONMENT)
        try:
            batch = files[done : done + 1 if alone else None]
            for result in share_out(batch, job, pool, cores(), partial(_beyond, done, on_progress)):
                yield result
                done += 1
            alone = False
        except BrokenProcessPool:
            # Only with one file at a time is it known which of them crashed the decoder.
            if alone:
                yield FileResult(files[done], error=CRASHED)
                done += 1
            alone = not alone
        finally:
            pool.shutdown(kill_workers=done < len(files))


def share_out(
    files: Sequence[Path],
    job: Job,
    pool: Executor,
    processes: int,
    on_progress: Progress,
    crashes: tuple[type[Exception], ...] = (),
) -> Iterator[FileResult]:
    """`job` must be installed in the pool's processes. `crashes` are the errors that cost only their own file."""
    waiting, done = deque(files), 0
    begun: deque[_Begun] = deque()
    while waiting or begun:
        for file in begun:
            file.collect(crashes)
        while begun and not begun[0].tasks:
            yield begun.popleft().result()
            done += 1
        running = [task for file in begun for task in file.tasks if not task.done()]
        while waiting and len(running) < 2 * processes and len(begun) < FILES_AHEAD * processes:
            begun.append(_Begun(waiting.popleft(), job, pool))
            running += begun[-1].tasks
        on_progress(done + sum(file.progress for file in begun))
        wait(running, 0.2, FIRST_COMPLETED)


def _beyond(done: int, on_progress: Progress, more: float) -> None:
    on_progress(done + more)


def _start(job: Job, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, args=(parent,), daemon=True).start()
    job.install()


def _end_with_parent(parent: int) -> None:
    """A parent that is killed cannot end its workers."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _begin(token: str, file: Piece) -> PieceResult | list[Piece]:
    pieces = cut_up(file)
    return pieces if len(pieces) > 1 else _replay(token, pieces[0])


def _replay(token: str, piece: Piece) -> PieceResult:
    return _replayers[token].replay_piece(piece)
