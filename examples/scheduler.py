#!/usr/bin/env python3
"""A scheduler for `quorate bench`: it reads a problem on standard input and writes a layout.

    quorate bench problems/ --scheduler 'example=python3 examples/scheduler.py'

Replicas on up nodes stay. The others, and those that are missing, go to the emptiest node in the
domains that their partition uses least. It knows nothing of capacities or constraints, so expect
`bench` to grade some of its layouts illegal.
"""

import json
import sys
from collections import Counter
from typing import Any

Json = dict[str, Any]


def list_partitions(service: Json) -> list[Json]:
    partitions = service.get("partitions", 1)
    return [{"id": str(index)} for index in range(partitions)] if isinstance(partitions, int) else partitions


def place(service: Json, partition: Json, nodes: dict[str, Json], held: Counter[str]) -> list[Json]:
    up = [name for name, node in nodes.items() if node.get("state", "up") == "up"]
    running = [replica for replica in partition.get("replicas", []) if nodes[replica["node"]].get("state") != "down"]
    replicas = [{"node": one["node"], "from": one["node"], "primary": one.get("primary", False)} for one in running]
    target = len(up) if service["target"] == -1 else service["target"]
    replicas += [{"node": None} for _ in range(target - len(replicas))]

    def count_neighbours(name: str) -> int:
        others = [nodes[replica["node"]] for replica in replicas if replica["node"] in up]
        keys = [key for key in ("faultDomain", "upgradeDomain") if key in nodes[name]]
        return sum(other.get(key) == nodes[name][key] for other in others for key in keys)

    for replica in replicas:
        if replica["node"] not in up:
            free = set(up) - {other["node"] for other in replicas}
            replica["node"] = min(free, key=lambda name: (count_neighbours(name), held[name], name), default=None)
            held[replica["node"]] += 1
    replicas = [replica for replica in replicas if replica["node"]]
    if service["kind"] == "stateful" and replicas and not any(replica.get("primary") for replica in replicas):
        replicas[0]["primary"] = True
    return replicas


def main() -> None:
    problem = json.load(sys.stdin.buffer)
    nodes = {node["name"]: node for node in problem["nodes"]}
    partitions = [(service, partition) for service in problem["services"] for partition in list_partitions(service)]
    held = Counter(replica["node"] for _, partition in partitions for replica in partition.get("replicas", []))
    layout = [
        {"service": service["name"], "partition": partition["id"], "replicas": place(service, partition, nodes, held)}
        for service, partition in partitions
    ]
    json.dump({"version": 1, "layout": layout}, sys.stdout)


if __name__ == "__main__":
    main()
