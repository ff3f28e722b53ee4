"""The same job on each of many logs: cores used, bad logs skipped."""

from __future__ import annotations

import importlib
import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

from hybrid_estimation.em.loop import Progress, no_progress
from hybrid_estimation.errors import InputError, LogError, SettingError
from hybrid_estimation.pipeline.listing import is_path, listed_logs
from hybrid_estimation.pipeline.notes import overheard
from hybrid_estimation.settings.fleet import FleetSettings

Result = TypeVar("Result")
_IMPORTS = 1.5  # s of CPU that the first log spends on loading libraries
_WORTH_WORKERS = 6.0  # s of CPU still to spend; each worker must load those libraries too
_notes = logging.getLogger(__name__)


def over_logs(
    job: Callable[[Any], Result],
    sources: Iterable[Any],
    settings: FleetSettings,
    progress: Progress = no_progress,
) -> list[Result]:
    """The job's result for each log, in order. One bad file among several is named and skipped.

    The warning's record has the attribute ``skipped``, which sets a command's exit status.
    """
    logs, results = listed_logs(sources), []
    if len(logs) == 1:
        return [job(logs[0])]
    for done, outcome in enumerate(_outcomes(job, logs, settings), start=1):
        if isinstance(outcome, LogError):
            _notes.warning("skipped %s", outcome, extra={"skipped": str(outcome)})
        else:
            results.append(outcome)
        progress("logs", done / len(logs))
    if logs and not results:
        raise LogError(f"none of the {len(logs)} logs can be used")
    return results


def _outcomes(
    job: Callable[[Any], Result], logs: Sequence[Any], settings: FleetSettings
) -> Iterator[Result | LogError]:
    """Logs are taken here until their cost shows that workers would pay for the rest."""
    start, on_disk = time.thread_time(), all(map(is_path, logs))
    for done, log in enumerate(logs):
        left = len(logs) - done
        to_spend = (time.thread_time() - start - _IMPORTS) / max(done, 1) * left
        pays = settings.jobs > 1 if settings.jobs else to_spend > _WORTH_WORKERS
        if settings.scheduler or (pays and left > 1 and (on_disk or settings.jobs)):
            yield from _from_workers(job, logs[done:], settings)
            return
        yield _attempt(job, log)


def _from_workers(
    job: Callable[[Any], Result], logs: Sequence[Any], settings: FleetSettings
) -> Iterator[Result | LogError]:
    from joblib import Parallel, cpu_count, delayed

    workers = -1 if settings.scheduler else min(settings.jobs or cpu_count(), len(logs))
    caller = os.getpid(), _notes.getEffectiveLevel()
    logs = [os.path.abspath(log) if is_path(log) else log for log in logs]  # a worker is elsewhere
    with _cluster(settings.scheduler) if settings.scheduler else nullcontext():
        pool = Parallel(workers, return_as="generator", max_nbytes=None)
        for outcome, notes in pool(delayed(_work)(job, log, *caller) for log in logs):
            for level, text in notes:
                _notes.log(level, "%s", text)
            yield outcome


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    from joblib import parallel_config

    try:
        client = importlib.import_module("distributed").Client(address)
    except ImportError as error:
        raise SettingError(
            'scheduler needs Dask: pip install "distributed" "joblib>=1.4"'
        ) from error
    except (OSError, ValueError) as error:
        raise SettingError(f"no Dask scheduler answers at {address}: {error}") from error
    with client, parallel_config(backend="dask"):
        yield


def _work(
    job: Callable[[Any], Result], log: Any, caller: int, level: int
) -> tuple[Result | LogError, list[tuple[int, str]]]:
    """The outcome, and the notes for the caller to pass on."""
    if os.getpid() == caller:
        return _attempt(job, log), []
    logging.getLogger("hybrid_estimation").setLevel(level)
    with overheard() as records:
        outcome = _attempt(job, log)
    return outcome, [(record.levelno, record.getMessage()) for record in records]


def _attempt(job: Callable[[Any], Result], log: Any) -> Result | LogError:
    try:
        return job(log)
    except (InputError, OSError) as error:
        if isinstance(error, SettingError) or not is_path(log):
            raise
        return LogError(str(error) if str(Path(log)) in str(error) else f"{log}: {error}")
