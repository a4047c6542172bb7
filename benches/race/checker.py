"""Judges a layout, and a plan's claims about it, by the independent rules."""

from collections import Counter, defaultdict

from rules import Json, Problem


def evaluate(problem: Problem, layout: list[Json]) -> tuple[list[str], dict[str, float]]:
    """Returns the rules that a layout breaks, and the value of every objective but `imbalance`."""
    placed = {(entry["service"], entry["partition"]): entry["replicas"] for entry in layout}
    loads: dict[str, Counter[str]] = defaultdict(Counter)
    faults: list[str] = []
    unplaced = cost = 0
    for p in problem.partitions:
        replicas = placed.get((p.service, p.id), [])
        nodes = [r["node"] for r in replicas]
        origins = [r["from"] for r in replicas if r.get("from")]
        primaries = [r for r in replicas if r.get("primary")]
        domains = [t.allows(p.rule, p.target, [problem.nodes[n] for n in nodes]) for t in p.pool.trees]
        holds = {
            "size": len(nodes) <= p.target,
            "survival": len(set(origins) & p.running.keys()) == len(origins) == min(p.target, len(p.running)),
            "one per node": len(set(nodes)) == len(nodes),
            "arrival": all(r["node"] not in p.running or r.get("from") == r["node"] for r in replicas),
            "eligibility": p.pool.names.issuperset(nodes),
            "primary": len(primaries) == (p.stateful and bool(nodes))
            and all(r.get("from") or not origins for r in primaries),
            "fault domain": domains[0],
            "upgrade domain": domains[1],
        }
        faults += [f"{p.service} {p.id}: {rule}" for rule, ok in holds.items() if not ok]
        unplaced += p.target - len(nodes)
        cost += p.cost * sum(r.get("from") not in (None, r["node"]) for r in replicas)
        cost += problem.swap_cost * any(p.primary not in (None, r.get("from")) for r in primaries)
        for r in replicas:
            loads[r["node"]].update(p.load_of(r.get("from"), bool(r.get("primary"))))
    reserve = peak = 0
    for name, load in loads.items():
        node = problem.nodes[name]
        for metric, capacity in node.capacity.items():
            if load[metric] > node.total.get(metric, load[metric]):
                faults.append(f"{name}: capacity of {metric}")
            reserve += -(-1000 * max(0, load[metric] - node.normal[metric]) // max(1, capacity))
            peak = max(peak, -(-1000 * load[metric] // max(1, capacity)))
    return faults, {"unplaced": unplaced, "reserve": reserve, "move-cost": cost / 10, "peak": peak, "nodes": len(loads)}


def audit(problem: Problem, plan: Json) -> list[str]:
    """The rules that a plan's layout breaks, and the claims that it does not bear out."""
    faults, values = evaluate(problem, plan["layout"])
    if not {"unplaced", "reserve"} <= {o["name"] for o in plan["objectives"]}:
        faults.append("the objectives leave out unplaced or reserve")
    for o in plan["objectives"]:
        if abs(o["value"] - values.get(o["name"], o["value"])) > 0.01:
            faults.append(f"{o['name']} is {values[o['name']]}, the plan says {o['value']}")
        if o["bound"] > o["value"] + 0.01 or (plan["status"] == "optimal" and o["bound"] < o["value"] - 0.01):
            faults.append(f"{o['name']}: bound {o['bound']} does not fit value {o['value']} and the status")
    return faults
