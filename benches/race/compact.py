"""What a practitioner would write: one compact integer model, for a general solver.

Interchangeable replicas share variables, and domain rules are tight bounds. The model places every replica and keeps
out of the reserve, so it fits problems whose best `unplaced` and `reserve` are zero.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from goal import PRIMARIES, Goal
from rules import Json, Partition, Problem

INF = 10**15
Terms = list[tuple[int, int]]  # variables and their coefficients
Loads = dict[tuple[str, str], Terms]  # by node and metric


class Model:
    """Minimise `objective` over non-negative integers, subject to low <= sum <= high rows."""

    def __init__(self) -> None:
        self.upper: list[int] = []
        self.rows: list[tuple[int, Terms, int]] = []
        self.objective: dict[int, int] = defaultdict(int)
        self.offset = 0

    def var(self, upper: int = 1) -> int:
        self.upper.append(upper)
        return len(self.upper) - 1

    def count(self, low: int, variables: list[int], high: int, minus: Sequence[int] = ()) -> None:
        self.rows.append((low, [(v, 1) for v in variables] + [(v, -1) for v in minus], high))


class Choice(NamedTuple):
    """That `node` holds one of the replicas from `origins`; a new replica's origin is None."""

    variable: int
    node: str
    origins: list[str | None]
    primary: bool
    stays: bool


def add_partition(model: Model, p: Partition, swap_cost: int, loads: Loads, hosts: dict[str, int]) -> list[Choice]:
    classes: dict[object, list[str | None]] = defaultdict(list)
    for origin, load in p.running.items():
        classes[tuple(load.items())].append(origin)
    groups = list(classes.values())
    if len(p.running) < p.target:
        groups.append([None] * (p.target - len(p.running)))
    choices: list[Choice] = []
    on_node: dict[str, list[int]] = defaultdict(list)
    primaries: list[int] = []
    for group in groups:
        roles = (False, True) if p.stateful and (group[0] or not p.running) else (False,)
        spots: list[tuple[str, list[str | None], bool]] = [(o, [o], True) for o in group if o in p.pool.names]
        spots += [(n.name, group, False) for n in p.pool.nodes if n.name not in p.running]
        own = [Choice(model.var(), node, origins, role, stays) for node, origins, stays in spots for role in roles]
        model.count(len(group), [c.variable for c in own], len(group))
        for v, node, _, role, stays in own:
            on_node[node].append(v)
            primaries += [v] * role
            model.objective[v] -= p.cost * stays
            for metric, amount in p.load_of(group[0], role).items():
                loads[node, metric].append((v, amount))
        model.offset += p.cost * len(group) * bool(group[0])
        if p.primary and p.primary in group:  # no swap if the primary keeps its role, where it is or elsewhere
            home = [c for c in own if c.stays and c.node == p.primary]
            carried = model.var()
            model.count(0, [carried] + [c.variable for c in home], 1)
            model.count(-INF, [carried], 0, minus=[c.variable for c in own if c.primary and not c.stays])
            model.offset += swap_cost
            for v in [carried] + [c.variable for c in home if c.primary]:
                model.objective[v] -= swap_cost
        choices += own
    if p.stateful:
        model.count(1, primaries, 1)
    for node, variables in on_node.items():
        if hosts:
            model.count(-INF, variables, 0, minus=[hosts[node]])
        elif len(variables) > 1:
            model.count(0, variables, 1)
    for tree in p.pool.trees:
        for domain, (low, high) in tree.bounds(p.rule, p.target).items():
            if low > 0 or high < p.target:
                model.count(low, [v for n in tree.members[domain] for v in on_node[n.name]], high)
    return choices


def build(problem: Problem, goal: Goal) -> tuple[Model, list[list[Choice]]]:
    model, minimize = Model(), goal.objective
    loads: Loads = defaultdict(list)
    hosts = {name: model.var() for name in problem.nodes} if minimize == "nodes" or goal.most_nodes else {}
    choices = [add_partition(model, p, problem.swap_cost, loads, hosts) for p in problem.partitions]
    if minimize != "move-cost":
        peak = model.var(1000)
        model.objective, model.offset = dict.fromkeys(hosts.values() or [peak], 1), 0
    for (name, metric), terms in loads.items():
        node = problem.nodes[name]
        if metric in node.normal:
            limit = node.normal[metric]
            model.rows.append((-INF, [*terms, (hosts[name], -limit)], 0) if hosts else (-INF, terms, limit))
            if minimize == "peak":
                model.rows.append((-INF, [(v, 1000 * a) for v, a in terms] + [(peak, -node.capacity[metric])], 0))
    if goal.most_nodes:
        model.count(0, list(hosts.values()), goal.most_nodes)
    for choice in (c for own in choices for c in own if c.primary):
        loads[choice.node, PRIMARIES].append((choice.variable, 1))
    for cell, (low, high) in goal.bands(problem).items():
        model.rows.append((low, loads[cell], high))
    return model, choices


def decode(problem: Problem, choices: list[list[Choice]], values: list[float]) -> list[Json]:
    layout = []
    for p, own in zip(problem.partitions, choices, strict=True):
        replicas: list[Json] = []
        taken: set[str | None] = set()
        for _, node, origins, role, _ in sorted(
            (c for c in own if values[c.variable] > 0.5), key=lambda c: (not c.stays, not c.primary)
        ):
            origin = min((o for o in origins if o not in taken), key=lambda o: o != p.primary)
            taken |= {origin} - {None}
            replicas.append({"node": node, "from": origin, "primary": role})
        layout.append({"service": p.service, "partition": p.id, "replicas": replicas})
    return layout
