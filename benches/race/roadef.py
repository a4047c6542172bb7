"""A ROADEF/EURO 2012 machine reassignment instance as a problem.

It keeps its machines, processes, loads, move costs and one process of a service on a machine. The task is not the
challenge's: each capacity is lowered to two thirds of the way from the cluster's mean utilisation to full, and the
cheapest moves must bring every machine under it.
"""

import lzma
from collections import defaultdict
from itertools import islice
from pathlib import Path

from rules import Json


def read_plain(path: Path) -> bytes:
    return lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()


class Numbers:
    def __init__(self, path: Path):
        self.stream = map(int, read_plain(path).split())

    def one(self) -> int:
        return next(self.stream)

    def take(self, count: int) -> list[int]:
        return list(islice(self.stream, count))


def convert(model: Path, assignment: Path) -> Json:
    numbers = Numbers(model)
    resources = [f"R{r}" for r in range(numbers.one())]
    numbers.take(2 * len(resources))  # transience and load cost
    machines = []
    for _ in range(count := numbers.one()):
        machines.append((numbers.one(), numbers.one(), numbers.take(len(resources))))
        numbers.take(len(resources) + count)  # safety capacities and machine move costs
    for _ in range(numbers.one()):
        numbers.take(numbers.take(2)[1])  # a service's spread and dependencies
    processes = [(numbers.one(), numbers.take(len(resources)), numbers.one()) for _ in range(numbers.one())]

    services: dict[int, Json] = {}
    largest: dict[tuple[int, int], int] = defaultdict(int)
    for (index, load, cost), home in zip(processes, Numbers(assignment).take(len(processes)), strict=True):
        new = {"name": f"s{index}", "kind": "stateless", "target": 0, "moveCost": cost}
        service = services.setdefault(index, new | {"partitions": [{"id": "0", "replicas": []}]})
        service["target"] += 1
        service["partitions"][0]["replicas"].append(
            {"node": f"m{home}", "load": dict(zip(resources, load, strict=True))}
        )
        for r, amount in enumerate(load):
            largest[home, r] = max(largest[home, r], amount)
    shares = [(2 + sum(p[1][r] for p in processes) / sum(m[2][r] for m in machines)) / 3 for r in range(len(resources))]
    nodes = [
        {
            "name": f"m{m}",
            "faultDomain": f"fd:/{location}",
            "upgradeDomain": str(neighbourhood),
            "capacities": {name: max(int(capacity[r] * shares[r]), largest[m, r]) for r, name in enumerate(resources)},
        }
        for m, (neighbourhood, location, capacity) in enumerate(machines)
    ]
    return {"version": 1, "settings": {"domainRule": "none"}, "nodes": nodes, "services": list(services.values())}
