"""`quorate size --survive fault-domain` beside one compact model of the same question on general solvers.

The model has a 0/1 variable for each node that may be kept or added, a layout before any loss, and the rebuilt replicas
after the loss of each fault domain. It is a relaxation, which can only help the peers: it has capacities, one replica
to a node, and upper limits on the domains, but no roles, affinity, packages or application limits.
"""

import argparse
import json
import multiprocessing
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any

from compact import INF, Model, Terms
from general import SOLVERS

Json = dict[str, Any]
PEERS = ("cp-sat", "highs")
# A larger model does not fit in a few GiB.
MOST_VARIABLES = 2_000_000
DOMAINS = ("faultDomain", "upgradeDomain")


def list_nodes(problem: Json) -> list[Json]:
    """Today's nodes, and half as many new ones of each type, in turn over the pairs of domains."""
    nodes = [node for node in problem["nodes"] if node.get("state", "up") == "up"]
    sites = sorted({tuple(node.get(key, "") for key in DOMAINS) for node in nodes}, key=lambda site: site[::-1])
    for kind, serial in product(problem["nodeTypes"], range(max(len(problem["nodes"]) // 2, len(sites)))):
        nodes.append({"type": kind["name"]} | dict(zip(DOMAINS, sites[serial % len(sites)], strict=True)))
    return nodes


def group(nodes: list[Json], key: str, among: Iterable[int]) -> list[list[int]]:
    domains: dict[object, list[int]] = defaultdict(list)
    for index in among:
        domains[nodes[index].get(key) or index].append(index)
    return list(domains.values())


def build(problem: Json) -> Model | None:
    nodes, model = list_nodes(problem), Model()
    everywhere = range(len(nodes))
    # The first scenario loses nothing.
    losses = [set[int](), *map(set, group(nodes, "faultDomain", everywhere))]
    services = [service for service in problem["services"] for _ in service["partitions"]]
    if len(services) * len(nodes) * len(losses) > MOST_VARIABLES:
        return None
    types = {kind["name"]: kind for kind in problem["nodeTypes"]}
    used = [model.var() for _ in nodes]
    model.objective.update({v: types[node["type"]].get("price", 1) for v, node in zip(used, nodes, strict=True)})
    has_rules = problem.get("settings", {}).get("domainRule") != "none"
    loads: dict[tuple[int, int, str], Terms] = defaultdict(list)
    for service in services:
        target, before = service["target"], [model.var() for _ in nodes]
        for scenario, lost in enumerate(losses):
            here = {n: model.var() if lost else before[n] for n in everywhere if n not in lost}
            model.count(target, list(here.values()), target)
            for n, variable in here.items():
                if lost:
                    model.count(0, [variable], 1, minus=[before[n]])
                for metric, amount in service["load"].items():
                    loads[scenario, n, metric].append((variable, amount))
            for domains in (group(nodes, key, here) for key in DOMAINS if has_rules):
                for domain in (domain for domain in domains if len(domain) > 1):
                    model.count(0, [here[n] for n in domain], -(-target // len(domains)))
    for (_, n, metric), terms in loads.items():
        model.rows.append((-INF, [*terms, (used[n], -types[nodes[n]["type"]]["capacities"][metric])], 0))
    return model


def run_peer(name: str, path: Path, seconds: float) -> str:
    model = build(json.loads(path.read_text()))
    if model is None:
        return "too large"
    values, bound, spent = SOLVERS[name](model, seconds, 2)
    price = "no fleet" if values is None else round(sum(values[v] * cost for v, cost in model.objective.items()))
    return f"{price} ≥ {max(bound or 0, 0):.0f} in {spent:.1f} s"


def run_quorate(binary: str, path: Path, seconds: float) -> str:
    command = [binary, "size", str(path), "--survive", "fault-domain", "--json", "--time-limit", str(seconds)]
    start = time.monotonic()
    answer = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    return f"{answer['price']} ≥ {answer['bound']} in {time.monotonic() - start:.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="+", type=Path)
    parser.add_argument("--binary", default="target/release/quorate")
    parser.add_argument("--limit", type=float, default=5, help="Quorate's seconds")
    parser.add_argument("--peer-limit", type=float, default=30)
    args = parser.parse_args()
    print("| Instance | Quorate |", " | ".join(PEERS), "|")
    for path in args.problems:
        cells = [path.stem, run_quorate(args.binary, path, args.limit)]
        for name in PEERS:
            # The solvers cannot share a process.
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                cells.append(pool.apply(run_peer, (name, path, args.peer_limit)))
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
