"""field.py SHAPE NODES SEED > problem.json: clusters shaped like those in production.

Unlike those of `quorate generate`, these have identical nodes, sizes from a short catalogue, heavy tails, and a
layout that history has left uneven.

sql     a database ring: one or four replicas, catalogue cores, heavy-tailed disks that have since grown
log     a message log: three racks, three replicas, topics of very different sizes, and new empty brokers
actors  no capacities and no declared metrics, just after a scale-out
vm      virtual machines of catalogue sizes on two kinds of host, fragmented by departures
apps    small services with shared packages, affinity and application limits; a node drains and loads spike
sparse  about ten large replicas on each node, so that every one matters; a few nodes drain
"""

import json
import random
import sys
from collections import Counter, defaultdict

from rules import Json, Load


class Cluster:
    """Places partitions one at a time on random nodes with room, one replica to a domain while domains last."""

    def __init__(self, nodes: list[Json], capacity: dict[str, Load], rng: random.Random):
        self.nodes, self.capacity, self.rng = nodes, capacity, rng
        self.used: dict[str, Counter[str]] = defaultdict(Counter)

    def fits(self, node: Json, load: Load) -> bool:
        return all(self.used[node["name"]][m] + load.get(m, 0) <= c for m, c in self.capacity[node["type"]].items())

    def place(
        self,
        target: int,
        load: Load,
        primary: Load | None,
        pool: list[Json] | None = None,
        spread: tuple[str, ...] = ("faultDomain", "upgradeDomain"),
    ) -> list[Json] | None:
        """`primary` is None for a stateless partition."""
        pool = pool or self.nodes
        chosen: list[Json] = []
        loads = [primary if i == 0 and primary is not None else load for i in range(target)]
        for own in loads:
            for _ in range(60):
                node = self.rng.choice(pool)
                if self.fits(node, own) and all(node[k] != other[k] for other in chosen for k in ("name", *spread)):
                    chosen.append(node)
                    break
            else:
                return None
        for node, own in zip(chosen, loads, strict=True):
            self.used[node["name"]].update(own)
        return [
            {"node": n["name"]} | ({"primary": True} if i == 0 and primary is not None else {})
            for i, n in enumerate(chosen)
        ]

    def utilisation(self, metric: str) -> float:
        return sum(u[metric] for u in self.used.values()) / sum(self.capacity[n["type"]][metric] for n in self.nodes)


def matrix(count: int, kind: str, upgrade_domains: int = 5) -> list[Json]:
    return [
        {
            "name": f"{kind}{i}",
            "type": kind,
            "faultDomain": f"fd:/{i % 5}",
            "upgradeDomain": str((i + i // 5) % upgrade_domains),
        }
        for i in range(count)
    ]


def service(name: str, stateful: bool, target: int, partitions: list[Json], **more: object) -> Json:
    return {
        "name": name,
        "kind": "stateful" if stateful else "stateless",
        "target": target,
        **more,
        "partitions": [{"id": str(i)} | p for i, p in enumerate(partitions)],
    }


def types(capacity: dict[str, Load]) -> list[Json]:
    return [{"name": name, "capacities": own} for name, own in capacity.items()]


def sql(count: int, rng: random.Random) -> Json:
    capacity = {"DB": {"Cores": 160, "MemoryGB": 640, "DiskGB": 7000}}
    cluster = Cluster(matrix(count, "DB", 10), capacity, rng)
    services: list[Json] = []
    while cluster.utilisation("Cores") < 0.88:
        cores = rng.choices((1, 2, 4, 8, 16, 32, 64), (30, 35, 15, 10, 6, 3, 1))[0]
        local = rng.random() < 0.15
        disk = min(2500, int(rng.lognormvariate(4.2 if local else 1.5, 1.3) * cores**0.5) + 1)
        load = {"Cores": cores, "MemoryGB": 1 + int(cores * rng.uniform(1, 5.1)), "DiskGB": disk}
        replicas = cluster.place(4 if local else 1, load, load)
        if replicas:
            services.append(service(f"db{len(services)}", True, len(replicas), [{"replicas": replicas}], load=load))
    for s in rng.sample(services, len(services) // 10):  # tenants scale up, and their data grows
        cores = min(64, s["load"]["Cores"] * 2) if rng.random() < 0.4 else s["load"]["Cores"]
        s["load"] = s["load"] | {"Cores": cores, "DiskGB": min(4000, int(s["load"]["DiskGB"] * rng.uniform(1, 3)))}
    for s in services:
        s["moveCost"] = 1 + s["load"]["DiskGB"] // 20
    return {"nodeTypes": types(capacity), "nodes": cluster.nodes, "services": services}


def log(count: int, rng: random.Random) -> Json:
    nodes = [
        {"name": f"b{i}", "type": "Broker", "faultDomain": f"fd:/rack{i % 3}", "upgradeDomain": str(i)}
        for i in range(count)
    ]
    old = nodes[: count - 3 * max(1, count // 15)]
    cluster, partitions = Cluster(old, {"Broker": {}}, rng), 0
    services: list[Json] = []
    while partitions < 100 * count:
        width, size = (
            rng.choices((1, 3, 6, 12, 24, 50, 100), (20, 25, 20, 15, 10, 7, 3))[0],
            min(60_000, rng.lognormvariate(7, 1.8)),
        )
        rate, readers, own = size * rng.lognormvariate(-3, 0.8), rng.choice((1, 1, 2, 5)), []
        for _ in range(width):
            skew = rng.lognormvariate(0, 0.25)
            load = {"DiskMB": 1 + int(size * skew), "Replicas": 1}
            primary = load | {"Leaders": 1, "OutKBs": 1 + int(rate * skew * readers)}
            own.append(
                {
                    "load": load,
                    "primaryLoad": primary,
                    "moveCost": 1 + load["DiskMB"] // 100,
                    "replicas": cluster.place(3, load, primary, spread=("faultDomain",)),
                }
            )
        services.append(service(f"topic{len(services)}", True, 3, own))
        partitions += width
    capacity = {
        m: int(1.15 * max(u[m] for u in cluster.used.values())) for m in ("DiskMB", "Replicas", "Leaders", "OutKBs")
    }
    return {
        "metrics": [{"name": m, "balancingThreshold": 1.1} for m in capacity],
        "nodeTypes": types({"Broker": capacity}),
        "nodes": nodes,
        "services": services,
    }


def actors(count: int, rng: random.Random) -> Json:
    pools = {"Front": matrix(count // 3, "Front"), "Back": matrix(count - count // 3, "Back")}
    cluster, services = Cluster([n for pool in pools.values() for n in pool], {kind: {} for kind in pools}, rng), []
    for i in range(4 * count):
        kind = rng.choices(list(pools), (1, 2))[0]
        stateful, old = kind == "Back", pools[kind][: max(5, len(pools[kind]) * 4 // 5)]
        target, width = (
            rng.choice((2, 3, 3)) + stateful * rng.choice((0, 1)),
            rng.choice((1, 1, 5, 10, 26)) if stateful else 1,
        )
        placed = [cluster.place(target, {}, {} if stateful else None, old) for _ in range(width)]
        services.append(
            service(
                f"svc{i}", stateful, target, [{"replicas": r or []} for r in placed], constraint=f"NodeType == {kind}"
            )
        )
    return {"nodes": cluster.nodes, "services": services}


def vm(count: int, rng: random.Random) -> Json:
    capacity = {"Gen5": {"Cores": 64, "MemoryGB": 256}, "Gen6": {"Cores": 96, "MemoryGB": 768}}
    nodes = [
        {"name": f"h{i}", "type": "Gen6" if i % 4 == 3 else "Gen5", "faultDomain": f"fd:/rack{i // 10}"}
        for i in range(count)
    ]
    cluster = Cluster(nodes, capacity, rng)
    services: list[Json] = []
    while cluster.utilisation("Cores") < 0.6:
        cores = rng.choices((1, 2, 4, 8, 16, 32), (15, 35, 25, 15, 7, 3))[0]
        load = {"Cores": cores, "MemoryGB": cores * rng.choices((2, 4, 8), (3, 5, 2))[0]}
        replicas = cluster.place(rng.choices((1, 2, 3, 5, 10), (10, 5, 3, 2, 1))[0], load, None, spread=())
        if replicas:
            services.append(
                service(
                    f"set{len(services)}",
                    False,
                    len(replicas),
                    [{"replicas": replicas}],
                    load=load,
                    moveCost=load["MemoryGB"],
                )
            )
    return {"settings": {"domainRule": "none"}, "nodeTypes": types(capacity), "nodes": nodes, "services": services}


def apps(count: int, rng: random.Random) -> Json:
    capacity = {"App": {"MilliCores": 16_000, "MemoryMB": 65_536}}
    cluster = Cluster(matrix(count, "App"), capacity, rng)
    services: list[Json] = []
    groups: list[Json] = []
    packages: list[Json] = []
    while cluster.utilisation("MilliCores") < 0.72:
        name, home = f"app{len(groups)}", rng.sample(cluster.nodes, min(count, 15))
        groups.append({"name": name} | ({"maximumNodes": 15} if rng.random() < 0.3 else {}))
        for i in range(rng.choice((1, 2, 3, 6))):
            load = {"MilliCores": rng.choice((50, 100, 250, 500, 1000)), "MemoryMB": rng.choice((256, 512, 1024, 2048))}
            stateful = rng.random() < 0.5
            more: Json = {"application": name, "load": load}
            width = rng.choice((1, 1, 4, 8)) if stateful else 1
            placed = [r for _ in range(width) if (r := cluster.place(3, load, load if stateful else None, home))]
            if not placed:
                continue
            if width > 1:
                packages.append({"name": f"{name}/p{i}", "load": {"MemoryMB": 256}})
                more["package"] = packages[-1]["name"]
            services.append(
                service(
                    f"{name}/s{i}",
                    stateful,
                    3,
                    [{"replicas": r} for r in placed],
                    **more,
                    moveCost="medium" if stateful else "low",
                )
            )
            if width == 1 and rng.random() < 0.3:
                sidecar = [{"replicas": [{"node": r["node"]} for r in placed[0]]}]
                services.append(
                    service(
                        f"{name}/s{i}-sidecar",
                        False,
                        3,
                        sidecar,
                        application=name,
                        load={"MilliCores": 50, "MemoryMB": 128},
                        affinity={"parent": f"{name}/s{i}"},
                    )
                )
    for s in rng.sample(services, len(services) // 10):
        s["load"] = s["load"] | {"MilliCores": s["load"]["MilliCores"] * 2}
    for node in rng.sample(cluster.nodes, max(1, count // 30)):
        node["state"] = "draining"
    return {
        "nodeTypes": types(capacity),
        "nodes": cluster.nodes,
        "applications": groups,
        "packages": packages,
        "services": services,
    }


def sparse(count: int, rng: random.Random) -> Json:
    capacity = {"Big": {"Cpu": 1600, "Memory": 1600}}
    cluster = Cluster(matrix(count, "Big"), capacity, rng)
    services: list[Json] = []
    while cluster.utilisation("Cpu") < 0.66:
        load = {m: min(500, int(rng.lognormvariate(4.3, 0.7)) + 1) for m in capacity["Big"]}
        primary = {m: amount * 3 // 2 for m, amount in load.items()}
        if replicas := cluster.place(3, load, primary):
            services.append(
                service(
                    f"s{len(services)}",
                    True,
                    3,
                    [{"replicas": replicas}],
                    load=load,
                    primaryLoad=primary,
                    moveCost=rng.choice(("low", "low", "medium", "high")),
                )
            )
    for node in rng.sample(cluster.nodes, max(1, count // 50)):
        node["state"] = "draining"
    return {"nodeTypes": types(capacity), "nodes": cluster.nodes, "services": services}


SHAPES = {shape.__name__: shape for shape in (sql, log, actors, vm, apps, sparse)}


def generate(shape: str, nodes: int, seed: int) -> Json:
    return {"version": 1} | SHAPES[shape](nodes, random.Random(f"{shape} {nodes} {seed}"))


if __name__ == "__main__":
    json.dump(generate(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])), sys.stdout, separators=(",", ":"))
