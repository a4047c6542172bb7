"""The core placement rules, written apart from Quorate so that each can check the other.

They cover nodes, capacities, comparisons, domain rules and move costs, in files as Quorate writes them; see `scope`.
Costs are held in tenths.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from math import floor
from operator import eq, ge, gt, le, lt, ne
from typing import Any

COST_NAMES = {"zero": 0, "low": 1, "medium": 15, "high": 40}
OPERATORS = {"==": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge}
TOKEN = re.compile(r"\s*(\|\||&&|==|!=|>=|<=|[<>!()]|[^|&=!<>()]+)")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)$")
Json = dict[str, Any]
Load = dict[str, int]
Domain = tuple[str, ...]


def tenths(cost: float | str) -> int:
    return round(10 * (COST_NAMES[cost] if isinstance(cost, str) else cost))


def matches(expression: str, properties: dict[str, str]) -> bool:
    """Evaluates the documented operators. A missing property or an ordered text fails the node."""
    tokens = [t.strip() for t in TOKEN.findall(expression) if t.strip()][::-1]

    def chain(operator: str, operand: Callable[[], bool], combine: Callable[[list[bool]], bool]) -> bool:
        values = [operand()]
        while tokens and tokens[-1] == operator:
            tokens.pop()
            values.append(operand())
        return combine(values)

    def either() -> bool:
        return chain("||", lambda: chain("&&", atom, all), any)

    def atom() -> bool:
        token = tokens.pop()
        if token == "!":
            return not atom()
        if token == "(":
            value = either()
            tokens.pop()
            return value
        operator = tokens.pop()
        left: Any = properties[token]
        right: Any = tokens.pop()
        if NUMBER.match(left) and NUMBER.match(right):
            left, right = Fraction(left), Fraction(right)
        elif operator not in ("==", "!="):
            raise KeyError(token)
        return bool(OPERATORS[operator](left, right))

    try:
        return not tokens or either()
    except KeyError:
        return False


@dataclass(eq=False)
class Node:
    name: str
    state: str
    paths: tuple[Domain, Domain]  # fault domain, upgrade domain
    properties: dict[str, str]
    capacity: Load
    normal: Load
    total: Load  # has no entry for a metric with unlimited overbooking


class Tree:
    """The domains of one kind that hold a node which the service may use."""

    def __init__(self, nodes: list[Node], kind: int):
        self.kind = kind
        children: dict[Domain, set[Domain]] = defaultdict(set)
        self.members: dict[Domain, list[Node]] = defaultdict(list)
        for node in nodes:
            path = node.paths[kind]
            for depth in range(len(path)):
                children[path[:depth]].add(path[: depth + 1])
                self.members[path[: depth + 1]].append(node)
        self.children = {parent: sorted(kids) for parent, kids in children.items()}
        self.top = self.children.get((), [])  # the first level that branches, else the last
        while len(self.top) == 1 and self.top[0] in self.children:
            self.top = self.children[self.top[0]]

    def quorum_limit(self, target: int) -> int:
        limit = max(1, target - (target // 2 + 1))
        return limit + (len(self.top) * limit < target)

    def bounds(self, rule: str, target: int) -> dict[Domain, tuple[int, int]]:
        """The fewest and most replicas of a fully placed partition in each domain."""
        if rule == "none":
            return {}
        if rule == "quorum-safe":
            return {d: (0, self.quorum_limit(target)) for d in self.top if len(self.top) > 1}
        box: dict[Domain, tuple[int, int]] = {(): (target, target)}
        for parent in sorted(self.children, key=len):
            (low, high), kids = box[parent], self.children[parent]
            box.update({kid: (low // len(kids), -(-high // len(kids))) for kid in kids})
        del box[()]
        return box

    def allows(self, rule: str, target: int, nodes: list[Node]) -> bool:
        if rule == "none":
            return True
        paths = [node.paths[self.kind] for node in nodes]
        count = Counter(path[:depth] for path in paths for depth in range(len(path) + 1))
        if rule == "quorum-safe":
            return len(self.top) < 2 or all(count[d] <= self.quorum_limit(target) for d in self.top)
        groups = ([count[kid] for kid in self.children[d]] for d in list(count) if d in self.children)
        return all(max(group) - min(group) <= 1 for group in groups)


class Pool:
    """The up nodes that satisfy one constraint, with their domain trees."""

    def __init__(self, nodes: list[Node], constraint: str):
        self.nodes = [n for n in nodes if n.state == "up" and matches(constraint, n.properties)]
        tops = [n.paths[0][0] for n in nodes if n.state != "down"]
        self.shares_fault_domains = len(set(tops)) < len(tops)
        self.names = {n.name for n in self.nodes}
        self.trees = (Tree(self.nodes, 0), Tree(self.nodes, 1))

    def resolve(self, rule: str, target: int) -> str:
        if rule != "adaptive":
            return rule
        faults, upgrades = (len(tree.top) for tree in self.trees)
        divides = self.shares_fault_domains and min(faults, upgrades) > 1 and target % faults == target % upgrades == 0
        return "quorum-safe" if divides and len(self.nodes) <= faults * upgrades else "max-difference"


@dataclass
class Partition:
    service: str
    id: str
    stateful: bool
    target: int
    pool: Pool
    rule: str
    cost: int
    load: Load
    primary_load: Load | None
    running: dict[str, Load] = field(default_factory=dict)  # node -> the replica's load as a secondary
    primary: str | None = None

    def load_of(self, origin: str | None, primary: bool) -> Load:
        if primary and self.primary_load is not None:
            return self.primary_load
        return self.running.get(origin, self.load) if origin else self.load


class Problem:
    def __init__(self, raw: Json):
        settings = raw.get("settings", {})
        self.swap_cost = tenths(settings.get("swapCost", 0.1))
        types = {t["name"]: t for t in raw.get("nodeTypes", [])}
        metrics = {m["name"]: m for m in raw.get("metrics", [])}
        self.nodes = {n["name"]: read_node(n, types.get(n.get("type", ""), {}), metrics) for n in raw["nodes"]}
        depth = max(len(n.paths[0]) for n in self.nodes.values())
        for node in self.nodes.values():
            node.paths = (node.paths[0] + ("",) * (depth - len(node.paths[0])), node.paths[1])
        self.partitions: list[Partition] = []
        pools: dict[str, Pool] = {}
        for service in raw["services"]:
            constraint = service.get("constraint", "")
            if constraint not in pools:
                pools[constraint] = Pool(list(self.nodes.values()), constraint)
            pool = pools[constraint]
            rule = pool.resolve(service.get("domainRule", settings.get("domainRule", "adaptive")), service["target"])
            partitions = service.get("partitions", 1)
            if isinstance(partitions, int):
                partitions = [{"id": str(i)} for i in range(partitions)]
            self.partitions += [self.read_partition(service | p, pool, rule) for p in partitions]

    def read_partition(self, raw: Json, pool: Pool, rule: str) -> Partition:
        partition = Partition(
            raw["name"],
            raw["id"],
            raw["kind"] == "stateful",
            raw["target"],
            pool,
            rule,
            tenths(raw.get("moveCost", "low")),
            raw.get("load", {}),
            raw.get("primaryLoad"),
        )
        for replica in raw.get("replicas", []):
            if self.nodes[replica["node"]].state != "down":
                partition.running[replica["node"]] = replica.get("load", partition.load)
                if replica.get("primary"):
                    partition.primary = replica["node"]
        return partition


def read_node(raw: Json, node_type: Json, metrics: dict[str, Json]) -> Node:
    merged = node_type.get("properties", {}) | raw.get("properties", {})
    properties = {k: v if isinstance(v, str) else json.dumps(v) for k, v in merged.items()}
    built_in = {"NodeName": "name", "NodeType": "type", "FaultDomain": "faultDomain", "UpgradeDomain": "upgradeDomain"}
    properties = {name: raw[key] for name, key in built_in.items() if key in raw} | properties
    capacity = node_type.get("capacities", {}) | raw.get("capacities", {})
    normal, total = {}, {}
    for name, amount in capacity.items():
        buffer, overbooking = (metrics.get(name, {}).get(k, 0) for k in ("buffer", "overbooking"))
        normal[name] = floor(amount * (1 - buffer))
        if overbooking >= 0:
            total[name] = floor(amount * (1 + Fraction(str(overbooking))))
    own = "node " + raw["name"]
    fault = tuple(part for part in raw.get("faultDomain", own).removeprefix("fd:").split("/") if part)
    return Node(
        raw["name"],
        raw.get("state", "up"),
        (fault, (raw.get("upgradeDomain", own),)),
        properties,
        capacity,
        normal,
        total,
    )
