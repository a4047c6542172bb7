"""The shapes of arguments and results. Results are plain dicts, with the keys of the command line's JSON."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from ._native import Problem

Path: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = Path | Mapping[str, Any]
"""A file, or what it would hold."""
Sources: TypeAlias = Problem | Source | Sequence[Source]
"""A problem, or the Service Fabric files of one cluster."""
Percent: TypeAlias = float | str
"""5 or "5%". A bare number between 0 and 1 is refused, since 0.9 might mean 90%."""
Backend: TypeAlias = Literal["auto", "ilp", "sat"]
Status: TypeAlias = Literal["optimal", "feasible", "infeasible", "unknown", "best-effort"]


class _Value(TypedDict):
    name: str
    value: float


class Objective(_Value, total=False):
    """A best-effort plan bounds only `breach`."""

    bound: float


Replica = TypedDict("Replica", {"node": str, "from": str, "instance": int, "primary": bool}, total=False)


class Placement(TypedDict):
    service: str
    partition: str
    replicas: list[Replica]


class Reference(TypedDict):
    """What the solver found and proved."""

    status: Status
    objectives: list[Objective]


class _Outage(TypedDict, total=False):
    """What no layout can mend."""

    quorumLost: list[dict[str, str]]
    seeds: dict[str, Any]


class _Conceded(TypedDict, total=False):
    tolerated: list[dict[str, Any]]
    softBroken: list[dict[str, Any]]


class Plan(Reference, _Outage, _Conceded, total=False):
    version: int
    layout: list[Placement]
    imbalanceMeasure: str
    restsOnHighs: list[str]
    maxMoveCost: float
    whatIf: dict[str, Any]
    legalLayout: Literal["infeasible", "unknown"]
    broken: list[dict[str, Any]]
    causes: list[dict[str, Any]]
    notes: list[str]
    quorumRisks: list[dict[str, Any]]
    history: list[dict[str, Any]]
    fingerprint: dict[str, Any]


class Verdict(_Outage, _Conceded):
    violations: list[dict[str, Any]]
    objectives: dict[str, float]


class _Point(TypedDict):
    moves: int
    moveCost: float | None
    value: int | None
    bound: int | None
    status: Status
    movesMade: int | None
    unplaced: int | None
    reserve: int | None


class Point(_Point, total=False):
    """The best that a budget of `moves` buys. Its figures are `None` if it has no legal layout."""

    restsOnHighs: bool
    plan: Plan


class _Tradeoff(TypedDict):
    version: int
    objective: str
    today: int
    knee: int | None
    points: list[Point]


class Tradeoff(_Tradeoff, total=False):
    notes: list[str]


class _Sizing(TypedDict):
    version: int
    status: Status
    price: float | None
    bound: float | None
    restsOnHighs: bool
    priceToday: float
    survive: list[str]
    remove: list[str]
    add: list[dict[str, Any]]
    moves: int | None
    moveCost: float | None
    types: list[dict[str, Any]]
    binding: list[dict[str, Any]]
    causes: list[str]
    notes: list[str]


class Sizing(_Sizing, total=False):
    problem: dict[str, Any]
    plan: Plan


Distance = TypedDict(
    "Distance",
    {
        "objective": str,
        "from": Literal["optimum", "bound"],
        "baseline": float,
        "absolute": float,
        "relative": float | None,
    },
)


class Score(TypedDict):
    grade: Literal["legal", "illegal", "false-claim", "no-layout"]
    objectives: dict[str, float]
    distance: Distance | None
    detail: str
    reference: Reference


class JobResult(TypedDict, total=False):
    name: str
    attention: list[str]
    input: str
    scenario: str
    status: Status | Literal["failed", "pending"]
    objectives: list[Objective]
    moves: int | None
    seconds: float | None
    reused: bool
    error: str
    warnings: list[str]


class Summary(TypedDict):
    version: int
    counts: dict[str, int]
    jobs: list[JobResult]
