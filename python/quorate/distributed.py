"""Batches on Dask. Install with the `distributed` extra."""

import json
from collections.abc import Sequence
from itertools import islice
from typing import cast

from distributed import Client, Future, KilledWorker, as_completed

from . import _native
from ._convert import to_request, to_settings
from .types import Backend, Path, Percent, Summary

__all__ = ["batch"]

# Enough to keep a large cluster busy, while the scheduler's memory stays flat.
_MOST_IN_FLIGHT = 4096


def _run_job(job: str) -> str:
    return _native.run_job(job)


def batch(
    inputs: Path | Sequence[Path],
    output: Path,
    *,
    client: Client | None = None,
    list_file: Path | None = None,
    scenarios: Path | None = None,
    warm_start: Path | None = None,
    best_effort: bool = False,
    shard: str | None = None,
    minimize: str | Sequence[str] = (),
    balance: bool | Percent = False,
    tolerate: str | Sequence[str] = (),
    max_move_cost: float | None = None,
    max_moves: int | None = None,
    max_utilisation: Percent | None = None,
    time_limit: float | None = None,
    gap: Percent | None = None,
    threads: int = 1,
    seed: int = 0,
    backend: Backend = "auto",
) -> Summary:
    """Run `quorate.batch` on the workers of `client`, or of the current client. `threads` is for each job.

    The workers need this package, and must see the inputs and `output` under the same absolute paths.
    A job whose worker dies is run again elsewhere; one that keeps killing its workers fails alone.
    """
    dask = client or Client.current()
    request = to_request(inputs, output, list_file, scenarios, warm_start, best_effort, shard)
    settings = to_settings(
        minimize,
        balance=balance,
        tolerate=tolerate,
        max_move_cost=max_move_cost,
        max_moves=max_moves,
        max_utilisation=max_utilisation,
        time_limit=time_limit,
        gap=gap,
        threads=threads,
        seed=seed,
        backend=backend,
    )
    prepared = _native.Batch(request, settings)
    jobs = prepared.list_jobs()
    waiting = iter(range(len(jobs)))
    positions: dict[Future[str], int] = {}
    finished = as_completed(loop=dask.loop)
    results: list[tuple[int, str]] = []
    suspects: list[int] = []

    def start(position: int) -> "Future[str]":
        future: Future[str] = dask.submit(_run_job, jobs[position], pure=False)
        positions[future] = position
        return future

    def submit(count: int) -> None:
        for position in islice(waiting, count):
            finished.add(start(position))

    try:
        submit(_MOST_IN_FLIGHT)
        for future in finished:
            try:
                results.append((positions[future], future.result()))
            except KilledWorker:
                suspects.append(positions[future])
            del positions[future]
            submit(1)
        # Dask blames every job that a dead worker was running, so only a run by itself shows which one killed it.
        for position in sorted(suspects):
            future = start(position)
            try:
                results.append((position, future.result()))
            except KilledWorker:
                results.append((position, prepared.fail(position, "each worker that ran this job died")))
            del positions[future]
    finally:
        dask.cancel(list(positions))
    return cast(Summary, json.loads(prepared.finish(results)))
