"""Least move cost with Meta's Rebalancer and its local search.

Primaries keep their role, so the comparison is fair only where a swap gains nothing.
"""

import math
import time
from collections import defaultdict
from functools import cache

from goal import PRIMARIES, Goal
from rebalancer import ProblemSolver
from rules import Json, Node, Partition, Problem, Tree

ABSOLUTE, MAX, MIN = 1, 1, 2
VOID = "(unplaced)"
Replicas = dict[str, tuple[Partition, str | None, bool]]  # by name: partition, origin, is primary


def local_search(problem: Problem, goal: Goal, seconds: float) -> tuple[list[Json], float]:
    """Returns a layout, which need not be legal, and the time that the search took."""
    replicas: Replicas = {}
    members: dict[str, list[str]] = defaultdict(list)
    start: dict[str, list[str]] = {name: [] for name in [*problem.nodes, VOID]}
    for i, p in enumerate(problem.partitions):
        origins = [*p.running, *[None] * (p.target - len(p.running))]
        for j, origin in enumerate(origins):
            replicas[f"{i}.{j}"] = (p, origin, p.stateful and j == (origins.index(p.primary) if p.primary else 0))
            members[str(i)].append(f"{i}.{j}")
            start[origin or VOID].append(f"{i}.{j}")
    up = {name: node for name, node in problem.nodes.items() if node.state == "up"}

    solver = ProblemSolver(service_name="race", service_scope="race")
    solver.set_log_level("ERR")
    solver.set_object_name("replica").set_container_name("node").set_assignment(start)
    solver.add_partition("partition", dict(members))
    solver.add_constraint({"toFreeSpec": {"name": "leave", "containers": [n for n in start if n not in up]}})
    add_spread(solver, problem, up)
    add_placement(solver, problem, up, replicas)
    add_goal(solver, problem, goal, replicas)
    moves: list[Json] = [{f"{kind}MoveTypeSpec": {}} for kind in ("single", "swap")]
    solver.add_solver({"localSearchSolverSpec": {"solveTime": math.ceil(seconds), "moveTypeList": moves}})

    began = time.monotonic()
    where = solver.solve()["assignment"]
    spent = time.monotonic() - began
    layout = [
        {
            "service": p.service,
            "partition": p.id,
            "replicas": [
                {"node": where[r], "from": replicas[r][1], "primary": replicas[r][2]}
                for r in members[str(i)]
                if where[r] != VOID
            ],
        }
        for i, p in enumerate(problem.partitions)
    ]
    return layout, spent


def add_spread(solver: ProblemSolver, problem: Problem, up: dict[str, Node]) -> None:
    """One replica of a partition on a node, and the domain rules."""

    def limit(name: str, scope: str, bound: int, **limits: object) -> None:
        solver.add_constraint(
            {
                "groupCountSpec": {
                    "name": name,
                    "scope": scope,
                    "partitionName": "partition",
                    "bound": bound,
                    "limit": {"type": ABSOLUTE, **limits},
                }
            }
        )

    solver.add_scope("host", {name: name for name in up})
    limit("one per node", "host", MAX, globalLimit=1)
    bounds = cache(Tree.bounds)
    for kind in (0, 1):
        for depth in range(1, len(next(iter(up.values())).paths[kind]) + 1):
            lows: dict[str, dict[str, int]] = defaultdict(dict)
            highs: dict[str, dict[str, int]] = defaultdict(dict)
            for i, p in enumerate(problem.partitions):
                for domain, (low, high) in bounds(p.pool.trees[kind], p.rule, p.target).items():
                    if len(domain) == depth:
                        highs["/".join(domain)][str(i)] = high
                        if low:
                            lows["/".join(domain)][str(i)] = low
            scope = f"domain {kind}.{depth}"
            solver.add_scope(scope, {name: "/".join(node.paths[kind][:depth]) for name, node in up.items()})
            if highs:
                limit(f"{scope} max", scope, MAX, globalLimit=len(up), scopeItemToGroupLimits=dict(highs))
            if lows:
                limit(f"{scope} min", scope, MIN, globalLimit=0, scopeItemToGroupLimits=dict(lows))


def add_placement(solver: ProblemSolver, problem: Problem, up: dict[str, Node], replicas: Replicas) -> None:
    """Capacities, the nodes that each replica may use, and the cost of moving it."""
    for metric in {m for node in up.values() for m in node.normal}:
        loads = {r: p.load_of(o, role).get(metric, 0) for r, (p, o, role) in replicas.items()}
        solver.add_object_dimension(metric, loads)
        total = sum(loads.values())
        # It measures overloads by the mean capacity, so a huge one for "no limit" would hide them.
        limits = {name: node.normal.get(metric, total) for name, node in up.items()}
        solver.add_container_dimension(metric, dict.fromkeys([*problem.nodes, VOID], max(limits.values())) | limits)
        solver.add_constraint({"capacitySpec": {"name": metric, "scope": "node", "dimension": metric}})
    barred = {pool: [n for n in up if n not in pool.names] for pool in {p.pool for p in problem.partitions}}
    closed = {
        r: barred[p.pool] + [n for n in p.running if n != origin and n in p.pool.names]
        for r, (p, origin, _) in replicas.items()
    }
    bans = [{"object": r, "scopeItems": nodes} for r, nodes in closed.items() if nodes]
    if bans:
        solver.add_constraint({"avoidAssignmentsSpec": {"name": "eligibility", "scope": "node", "assignments": bans}})
    solver.add_object_dimension("cost", {r: p.cost * bool(origin) for r, (p, origin, _) in replicas.items()})
    solver.add_goal(
        {"minimizeMovementSpec": {"name": "moves", "scope": "node", "dimension": "cost", "doNotNormalize": True}},
        1.0,
        2,
    )


def add_goal(solver: ProblemSolver, problem: Problem, goal: Goal, replicas: Replicas) -> None:
    """The bands are constraints, and few nodes are a goal that comes before the moves."""
    bands = goal.bands(problem)
    if any(term == PRIMARIES for _, term in bands):
        solver.add_object_dimension(PRIMARIES, {name: int(role) for name, (_, _, role) in replicas.items()})
    for term in {term for _, term in bands}:
        for end, bound in enumerate((MIN, MAX)):
            limits = {node: band[end] for (node, own), band in bands.items() if own == term}
            limit = {"type": ABSOLUTE, "globalLimit": 0, "scopeItemLimits": limits}
            spec = {"name": f"band {term} {end}", "scope": "node", "dimension": term, "bound": bound, "limit": limit}
            solver.add_constraint({"capacitySpec": spec})
    if goal.most_nodes:
        metric, free = min(next(iter(problem.nodes.values())).normal), len(problem.nodes) + 1 - goal.most_nodes
        spec = {"name": "nodes", "scope": "node", "dimension": metric, "maxFreeLimit": free}
        solver.add_goal({"minimizeContainersSpec": spec}, 1.0, 1)
