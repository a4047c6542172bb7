"""Provably optimal replica layouts for clusters as Azure Service Fabric describes them.

A problem or a plan is a dict in the form of its file, or that file's path. Every call releases the
GIL, and Ctrl-C ends it with `KeyboardInterrupt`. Bad input raises `InputError`.
"""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, cast

from . import _native
from ._convert import InputWarning, dump, from_reply, to_input, to_inputs, to_list, to_request, to_settings, warn
from ._native import InputError, Problem
from .types import Backend, Path, Percent, Plan, Score, Sizing, Source, Sources, Summary, Tradeoff, Verdict

__all__ = [
    "InputError",
    "InputWarning",
    "Problem",
    "advance",
    "batch",
    "check",
    "generate",
    "import_files",
    "load",
    "score",
    "size",
    "solve",
    "tradeoff",
]
__version__ = _native.VERSION


def load(problem: Sources) -> Problem:
    """Read and validate a problem once, for many calls. Later changes to its dict or its files do not reach it."""
    loaded, doubts = _native.load(to_inputs(problem))
    warn(doubts, depth=1)
    return loaded


def import_files(files: Sources) -> dict[str, Any]:
    """Turn Service Fabric's files, or a `.vbp` file, into one problem."""
    return cast(dict[str, Any], from_reply(_native.import_files(to_inputs(files))))


def generate(
    family: str = "routine", *, nodes: int = 20, partitions: int | None = None, seed: int = 1
) -> dict[str, Any]:
    """Make a synthetic problem, as `quorate generate` does. Without a count, there are 6 partitions for each node."""
    count = 6 * nodes if partitions is None else partitions
    return cast(dict[str, Any], from_reply(_native.generate(family, nodes, count, seed)))


def solve(
    problem: Sources,
    *,
    minimize: str | Sequence[str] = (),
    balance: bool | Percent = False,
    tolerate: str | Sequence[str] = (),
    max_move_cost: float | None = None,
    max_moves: int | None = None,
    max_utilisation: Percent | None = None,
    time_limit: float | None = None,
    gap: Percent | None = None,
    threads: int | None = None,
    seed: int = 0,
    backend: Backend = "auto",
    warm_start: Source | None = None,
    best_effort: bool = False,
    down: str | Sequence[str] = (),
    drain: str | Sequence[str] = (),
    add_nodes: str | int | Sequence[str] = (),
) -> Plan:
    """Find the best legal layout that the time allows, with a proved bound on each objective.

    Without `time_limit`, the limit is 9 to 60 seconds by the cluster's size, and a gap under 1% that stands still ends
    the run.
    """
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
    start = None if warm_start is None else to_input(warm_start)
    changes = (to_list(down), to_list(drain), to_list(add_nodes))
    return cast(Plan, from_reply(_native.solve(to_inputs(problem), start, changes, best_effort, settings)))


def tradeoff(
    problem: Sources,
    *,
    minimize: str = "imbalance",
    moves: Sequence[int] = (),
    plans: bool = False,
    balance: bool | Percent = False,
    tolerate: str | Sequence[str] = (),
    max_move_cost: float | None = None,
    max_moves: int | None = None,
    max_utilisation: Percent | None = None,
    time_limit: float | None = None,
    gap: Percent | None = None,
    threads: int | None = None,
    seed: int = 0,
    backend: Backend = "auto",
    down: str | Sequence[str] = (),
    drain: str | Sequence[str] = (),
    add_nodes: str | int | Sequence[str] = (),
) -> Tradeoff:
    """Find the best `imbalance`, `peak` or `nodes` within each budget of `moves`, with a proved bound.

    Without budgets, about ten are chosen. The time limit is for all. With `plans`, each point has its `plan`.
    """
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
    changes = (to_list(down), to_list(drain), to_list(add_nodes))
    reply, texts = _native.tradeoff(to_inputs(problem), dump(list(moves)), changes, plans, settings)
    curve = cast(Tradeoff, from_reply(reply))
    for point, text in zip(curve["points"], texts, strict=plans):
        point["plan"] = json.loads(text)
    return curve


def size(
    problem: Sources,
    *,
    survive: str | Sequence[str] = (),
    growth: Percent | Mapping[str, Percent] | None = None,
    max_utilisation: Percent | None = None,
    allow_shuffle: bool = False,
    allow_fewer_domains: bool = False,
    highest_first: bool = False,
    time_limit: float | None = None,
    gap: Percent | None = None,
    threads: int | None = None,
    seed: int = 0,
    down: str | Sequence[str] = (),
    drain: str | Sequence[str] = (),
    add_nodes: str | int | Sequence[str] = (),
) -> Sizing:
    """Find the cheapest set of nodes that holds every replica, and has room after each loss in `survive`.

    `growth` is for all load, or by metric. With a fleet, the answer has the resized `problem` and the `plan` to it.
    """
    settings = to_settings(max_utilisation=max_utilisation, time_limit=time_limit, gap=gap, threads=threads, seed=seed)
    if isinstance(growth, Mapping):
        growths = [f"{metric}={by}" for metric, by in growth.items()]
    else:
        growths = [] if growth is None else [str(growth)]
    request = {
        "survive": to_list(survive),
        "growth": growths,
        "allow_shuffle": allow_shuffle,
        "allow_fewer_domains": allow_fewer_domains,
        "highest_first": highest_first,
    }
    changes = (to_list(down), to_list(drain), to_list(add_nodes))
    reply, files = _native.size(to_inputs(problem), dump(request), changes, settings)
    sizing = cast(Sizing, from_reply(reply))
    if files:
        sizing["problem"], sizing["plan"] = map(json.loads, files)
    return sizing


def advance(problem: Sources, plan: Source) -> dict[str, Any]:
    """Return the problem as it stands once the plan is carried out."""
    return cast(dict[str, Any], from_reply(_native.advance(to_inputs(problem), to_input(plan))))


def check(
    problem: Sources,
    plan: Source | None = None,
    *,
    balance: bool | Percent = False,
    tolerate: str | Sequence[str] = (),
    max_move_cost: float | None = None,
    max_moves: int | None = None,
    max_utilisation: Percent | None = None,
) -> Verdict:
    """Check the plan's layout, or today's, against every rule."""
    checked = None if plan is None else to_input(plan)
    settings = to_settings(
        balance=balance,
        tolerate=tolerate,
        max_move_cost=max_move_cost,
        max_moves=max_moves,
        max_utilisation=max_utilisation,
    )
    return cast(Verdict, from_reply(_native.check(to_inputs(problem), checked, settings)))


def score(
    problem: Sources,
    plan: Source,
    *,
    minimize: str | Sequence[str] = (),
    balance: bool | Percent = False,
    tolerate: str | Sequence[str] = (),
    max_move_cost: float | None = None,
    max_moves: int | None = None,
    max_utilisation: Percent | None = None,
    time_limit: float = 60,
    threads: int | None = None,
    seed: int = 0,
    cache: Path | None = None,
) -> Score:
    """Grade a plan, which needs only a `layout`, and measure its distance from the optimum or the bound.

    Proving the optimum may take `time_limit` seconds. A `cache` folder keeps it for later calls.
    """
    settings = to_settings(
        minimize,
        balance=balance,
        tolerate=tolerate,
        max_move_cost=max_move_cost,
        max_moves=max_moves,
        max_utilisation=max_utilisation,
        time_limit=time_limit,
        threads=threads,
        seed=seed,
    )
    folder = None if cache is None else os.fspath(cache)
    scores = from_reply(_native.score(to_inputs(problem), to_input(plan), folder, settings))
    (run,) = scores["runs"]
    return Score(
        grade=run["grade"],
        objectives=run["objectives"],
        distance=run["distance"],
        detail=run.get("detail", ""),
        reference=scores["reference"],
    )


def batch(
    inputs: Path | Sequence[Path],
    output: Path,
    *,
    list_file: Path | None = None,
    scenarios: Path | None = None,
    warm_start: Path | None = None,
    best_effort: bool = False,
    shard: str | None = None,
    memory: int | None = None,
    minimize: str | Sequence[str] = (),
    balance: bool | Percent = False,
    tolerate: str | Sequence[str] = (),
    max_move_cost: float | None = None,
    max_moves: int | None = None,
    max_utilisation: Percent | None = None,
    time_limit: float | None = None,
    gap: Percent | None = None,
    threads: int | None = None,
    seed: int = 0,
    backend: Backend = "auto",
) -> Summary:
    """Replan files and folders into the folder `output`, as `quorate batch` does. `memory` is in bytes."""
    request = to_request(inputs, output, list_file, scenarios, warm_start, best_effort, shard, memory)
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
    return cast(Summary, json.loads(_native.Batch(request, settings).run()))
