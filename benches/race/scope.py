"""Which problems the independent rules cover. The checker and the peers' models know nothing else."""

import re
from collections.abc import Iterator

from rules import Json

KNOWN_KEYS = {
    *("version", "settings", "metrics", "nodeTypes", "nodes", "services", "domainRule", "swapCost"),
    *("name", "buffer", "overbooking", "weight", "balancingThreshold", "activityThreshold"),
    *("type", "faultDomain", "upgradeDomain", "state", "properties", "capacities", "seed"),
    *("kind", "target", "partitions", "load", "primaryLoad", "moveCost", "constraint", "id", "replicas"),
}
DEFAULT_METRICS = {"PrimaryCount", "ReplicaCount", "Count"}


def find_extras(problem: Json) -> set[str]:
    """Names what the problem uses beyond the core rules."""
    records = list(list_records(problem))
    extras = {key for record in records for key in record} - KNOWN_KEYS
    for record in records:
        extras |= {record.get("state", ""), record.get("moveCost", "")} & {"paused", "very-high"}
        extras |= record.get("capacities", {}).keys() & DEFAULT_METRICS
        extras |= set(re.findall("[~^]", record.get("constraint", "")))
    for service in problem["services"]:
        if max((len(p.get("replicas", [])) for p in list_partitions(service)), default=0) > service["target"]:
            extras.add("more replicas than the target")
    return extras


def list_records(problem: Json) -> Iterator[Json]:
    yield from (problem, problem.get("settings", {}))
    for section in ("metrics", "nodeTypes", "nodes", "services"):
        yield from problem.get(section, [])
    for service in problem["services"]:
        yield from list_partitions(service)


def list_partitions(service: Json) -> list[Json]:
    partitions = service.get("partitions")
    return partitions if isinstance(partitions, list) else []
