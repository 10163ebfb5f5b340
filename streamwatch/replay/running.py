"""Runs a job over files, here or on a cluster, and notes the finished ones if asked to."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from streamwatch.matching.recogniser import Recogniser
from streamwatch.replay.archive import Job, replay_here
from streamwatch.replay.results import FileResult
from streamwatch.replay.resuming import Journal
from streamwatch.replay.tracking import Progress
from streamwatch.video.decoding import hardware


def replayed(
    files: Sequence[Path],
    job: Job,
    recogniser: Recogniser,
    cluster: str | None,
    resume: Path | None,
    warn: Callable[[str], None],
    on_progress: Progress,
) -> Iterator[FileResult]:
    """In the files' order. `on_progress` is told the share that is done."""
    if not cluster:
        hardware(job.speed.hardware_decoder)

    def fresh(left: Sequence[Path]) -> Iterator[FileResult]:
        def on_files(done: float) -> None:
            on_progress((len(files) - len(left) + done) / len(files))

        if len(left) < len(files):
            warn(f"Resuming: {len(files) - len(left)} of {len(files)} file{'s' * (len(files) != 1)} are done already.")
        if cluster:
            from streamwatch.replay.cluster import replay_on

            yield from replay_on(cluster, left, job, on_files)
        else:
            yield from replay_here(left, job, recogniser, on_files)

    journal, unread = resume and Journal(resume, job), False
    for result in journal.resume(files, fresh) if journal else fresh(files):
        for remark in *result.problems, *result.assumed:
            warn(f"{result.source}: {remark}")
        unread |= bool(result.error)
        yield result
    if journal and not unread:
        journal.clear()
