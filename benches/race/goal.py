"""What a peer is asked for."""

from collections import Counter
from fractions import Fraction
from math import ceil, floor
from typing import NamedTuple

from rules import Json, Problem

PRIMARIES = "(primaries)"
BAND = Fraction(5, 100)
Cell = tuple[str, str]  # a node, and a metric or PRIMARIES


class Goal(NamedTuple):
    """The least `objective` of the layouts that keep the default bands, or use at most so many nodes."""

    objective: str
    keeps_bands: bool = False
    most_nodes: int | None = None

    def bands(self, problem: Problem) -> dict[Cell, tuple[int, int]]:
        """They are Quorate's where every service may use every node, and the nodes have a capacity for each metric."""
        if not self.keeps_bands:
            return {}
        totals: Counter[str] = Counter()
        for p in problem.partitions:
            totals[PRIMARIES] += p.stateful
            for index in range(p.target):
                totals.update(p.load_of(None, p.stateful and index == 0))
        up, bands = [node for node in problem.nodes.values() if node.state == "up"], {}
        for term, total in (+totals).items():
            sizes = {node.name: node.capacity.get(term, 1) for node in up}
            for name, size in sizes.items():
                share = Fraction(total * size, sum(sizes.values()))
                low, high = ceil(share * (1 - BAND)), floor(share * (1 + BAND))
                bands[name, term] = (min(low, floor(share)), max(high, ceil(share)))
        return bands

    def is_met(self, problem: Problem, layout: list[Json]) -> bool:
        placed = {(entry["service"], entry["partition"]): entry["replicas"] for entry in layout}
        amounts: Counter[Cell] = Counter()
        for p in problem.partitions:
            for replica in placed.get((p.service, p.id), []):
                role = bool(replica.get("primary"))
                load = p.load_of(replica.get("from"), role) | {PRIMARIES: int(role)}
                amounts.update({(replica["node"], term): amount for term, amount in load.items()})
        is_small = self.most_nodes is None or len({node for node, _ in amounts}) <= self.most_nodes
        return is_small and all(low <= amounts[cell] <= high for cell, (low, high) in self.bands(problem).items())
