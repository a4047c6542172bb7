"""A stand-in for Service Fabric's HTTP gateway, on loopback, with the cluster's own test of a move.

    gateway.py PROBLEM [SETTINGS]

It runs the cluster of a problem file, prints its port, and ends with its standard input. Draining nodes are active. It
shares no code with Quorate, and knows only constraints that are `==` and `!=` joined by `&&`. SETTINGS is a JSON file:

    parameters   the PlacementAndLoadBalancing section
    slow         a move answers with a timeout, and its replica is built over the next looks
    busy         how many moves are first told that the resource manager is busy
    refuse       the number of the move that is refused once, whatever it is
    unhealthy    the number of moves after which an application is in error
    rebuild      the nodes on which a missing replica is built by itself, by preference
    auxiliary    the nodes whose secondaries are auxiliary
    gather       how many moves must be in flight together before the first is answered

GET /test has the layout, the nodes and a log of the calls that changed anything or were refused.
POST /test changes settings.
"""

import json
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote

PAGE = 2


class RefusalError(Exception):
    pass


class Partition:
    def __init__(self, service, written, number, position):
        self.service, self.id, self.position = service, written["id"], position
        self.guid = self.id if len(self.id) == 36 else f"00000000-0000-4000-8000-{number:012}"
        self.stateful = service["kind"] == "stateful"
        listed = written.get("replicas", [])
        self.down = [one["node"] for one in listed if NODES[one["node"]].get("state") == "down"]
        self.replicas = [(one["node"], one.get("primary", False)) for one in listed if one["node"] not in self.down]
        self.lost = self.stateful and bool(self.down) and 2 * len(self.down) >= len(listed)
        self.written, self.building, self.looks = written, None, 0

    def load(self, is_primary):
        own = self.service | self.written
        return own.get("primaryLoad") if is_primary and "primaryLoad" in own else own.get("load", {})

    def count(self, replicas, sign):
        for node, is_primary in replicas:
            for metric, amount in self.load(is_primary).items():
                LOADS[node, metric] += sign * amount

    def become(self, replicas):
        self.count(self.replicas, -1)
        self.count(replicas, 1)
        self.replicas = replicas

    def heal(self):
        """What the cluster does by itself: it promotes, builds what is missing and drops what is too much."""
        replicas, target = list(self.replicas), self.service["target"]
        if self.lost or target < 0:
            return
        spare = [node for node in SETTINGS.get("rebuild", []) if node not in dict(replicas)]
        replicas = (replicas[-target:] + [(node, False) for node in spare])[:target]
        if self.stateful and replicas and not any(is_primary for _, is_primary in replicas):
            replicas[-1] = (replicas[-1][0], True)
        self.become(replicas)


def is_eligible(service, name):
    node = NODES[name]
    properties = {"NodeName": name} | {
        key: json.dumps(value).strip('"') for key, value in node.get("properties", {}).items()
    }
    terms = [term.split() for term in service.get("constraint", "").split("&&") if term.strip()]
    return all(key in properties and (properties[key] == value) == (sign == "==") for key, sign, value in terms)


def breaks_fault_domains(service, nodes):
    """Only for fault domains of one level. Upgrade domains are a soft rule, which the test passes over."""
    live = [node for name, node in NODES.items() if STATUS[name] == "Up" and is_eligible(service, name)]
    faults, upgrades = ({node.get(key, node["name"]) for node in live} for key in ("faultDomain", "upgradeDomain"))
    counts = Counter(NODES[name].get("faultDomain", name) for name in nodes)
    rule, target = service.get("domainRule", "adaptive"), service["target"]
    is_regular = min(len(faults), len(upgrades)) > 1 and len(faults) < len(live) <= len(faults) * len(upgrades)
    if rule == "none" or len(faults) < 2:
        return False
    if rule == "quorum-safe" or (
        rule == "adaptive" and is_regular and target % len(faults) == target % len(upgrades) == 0
    ):
        limit = max(1, (target - 1) // 2)
        return max(counts.values()) > limit + (len(faults) * limit < target)
    return max(counts[fault] for fault in faults) - min(counts[fault] for fault in faults) > 1


def normal_limit(name, metric):
    node = NODES[name]
    capacity = (TYPES.get(node.get("type"), {}) | node.get("capacities", {})).get(metric)
    return float("inf") if capacity is None else int(capacity * (1 - BUFFERS.get(metric, 0)))


def is_parted(child):
    affinity = child.service["affinity"]
    parent = next(one for one in PARTITIONS.values() if one.service["name"] == affinity["parent"])
    if child.stateful and parent.stateful and affinity.get("aligned", True):
        return not set(child.replicas) <= set(parent.replicas)
    return not dict(child.replicas).keys() <= dict(parent.replicas).keys()


def find_objection(partition):
    """Judges the whole state after a move, as CheckSolutionForTriggerMigrateReplicaValidity does."""
    if not all(is_eligible(partition.service, node) for node, _ in partition.replicas):
        return "PlacementConstraint"
    if breaks_fault_domains(partition.service, [node for node, _ in partition.replicas]):
        return "FaultDomain"
    shares = [
        (node, metric) for node, role in partition.replicas for metric, load in partition.load(role).items() if load
    ]
    if any(LOADS[share] > normal_limit(*share) for share in shares):
        return "NodeCapacity"
    return "Affinity" if any(map(is_parted, CHILDREN)) else None


def move(partition, call, query):
    forced, target = query.get("IgnoreConstraints", "").lower() == "true", query.get("NewNodeName") or query["NodeName"]
    before = partition.replicas
    source = query.get("CurrentNodeName") or next(node for node, is_primary in before if is_primary)
    if partition.lost or partition.building or SETTINGS.get("busy", 0) > 0:
        SETTINGS["busy"] = SETTINGS.get("busy", 0) - 1
        raise RefusalError("FABRIC_E_LOADBALANCER_NOT_READY")
    if not forced and (len(before) < partition.service["target"] or STATUS[source] != "Up"):
        raise RefusalError("FABRIC_E_LOADBALANCER_NOT_READY")
    is_auxiliary = partition.stateful and source in SETTINGS.get("auxiliary", []) and call != "MovePrimaryReplica"
    if (source, call == "MovePrimaryReplica") not in before or is_auxiliary != (call == "MoveAuxiliaryReplica"):
        raise RefusalError("FABRIC_E_REPLICA_DOES_NOT_EXIST")
    if call == "MovePrimaryReplica" and target in dict(before):
        after = [(node, node == target) for node, _ in before]
    elif partition.stateful and target in dict(before):
        raise RefusalError("FABRIC_E_ALREADY_SECONDARY_REPLICA")
    else:
        after = list(before)
        after[[node for node, _ in before].index(source)] = (target, call == "MovePrimaryReplica")
    partition.become(after)
    objection = None if forced else find_objection(partition)
    if SETTINGS.get("refuse") == len(MOVES) + 1:
        objection = f"told to refuse move {SETTINGS.pop('refuse')}"
    if objection:
        partition.become(before)
        LOG.append(f"refused {partition.service['name']}: {objection}")
        raise RefusalError("FABRIC_E_CONSTRAINT_NOT_SATISFIED", objection)
    MOVES.append(call)
    LOG.append(f"{call} {partition.service['name']} {source} {target}" + " forced" * forced)
    if SETTINGS.get("slow"):
        partition.building, partition.looks = (before, target), 2
        raise RefusalError("FABRIC_E_TIMEOUT")


def page(items, query):
    start = int(query.get("ContinuationToken") or 0)
    size = SETTINGS.get("page", PAGE)
    return {
        "ContinuationToken": str(start + size) if items[start + size :] else "",
        "Items": items[start : start + size],
    }


def describe(partition):
    information = {"Id": partition.guid, "ServicePartitionKind": "Named", "Name": partition.id}
    if partition.id.isdigit() or len(partition.id) == 36:
        key = str(10 * partition.position - 15)
        information = {"Id": partition.guid, "ServicePartitionKind": "Int64Range", "LowKey": key, "HighKey": key}
    kind, status = partition.service["kind"].title(), "InQuorumLoss" if partition.lost else "Ready"
    return {"ServiceKind": kind, "PartitionInformation": information, "PartitionStatus": status}


def list_replicas(partition):
    def role(node, is_primary):
        secondary = "ActiveAuxiliary" if node in SETTINGS.get("auxiliary", []) else "ActiveSecondary"
        return {"ReplicaRole": "Primary" if is_primary else secondary} if partition.stateful else {}

    if partition.building and partition.looks == 0:
        partition.building = None
    partition.looks -= 1
    ready, new = partition.building or (partition.replicas, None)
    rows = [(node, "Ready", role(node, is_primary)) for node, is_primary in ready]
    rows += [(node, "Down", {}) for node in partition.down if partition.lost] + [(new, "InBuild", {})] * bool(new)
    kind = partition.service["kind"].title()
    return [{"ServiceKind": kind, "NodeName": node, "ReplicaStatus": status} | more for node, status, more in rows]


def get(path, query):
    match path:
        case ["$", "GetClusterVersion"]:
            return {"Version": "8.2.0.0"}
        case ["$", "GetClusterManifest"]:
            parameters = "".join(
                f'<Parameter Name="{k}" Value="{v}"/>' for k, v in SETTINGS.get("parameters", {}).items()
            )
            section = (
                f'<FabricSettings><Section Name="PlacementAndLoadBalancing">{parameters}</Section></FabricSettings>'
            )
            return {
                "Manifest": f'<ClusterManifest xmlns="http://schemas.microsoft.com/2011/01/fabric">{section}</ClusterManifest>'
            }
        case ["$", "GetClusterHealth"]:
            nodes = [{"Name": name, "AggregatedHealthState": "Error"} for name in NODES if STATUS[name] == "Down"]
            is_ill = len(MOVES) >= SETTINGS.get("unhealthy", float("inf"))
            applications = [{"Name": "fabric:/Ill", "AggregatedHealthState": "Error" if is_ill else "Ok"}]
            state = "Error" if nodes or is_ill else "Ok"
            return {"AggregatedHealthState": state, "NodeHealthStates": nodes, "ApplicationHealthStates": applications}
        case ["Nodes"]:
            return page([{"Name": name, "NodeStatus": status} for name, status in STATUS.items()], query)
        case ["Services", service, "$", "GetPartitions"] if service in SERVICES:
            return page([describe(one) for one in reversed(SERVICES[service])], query)
        case ["Partitions", guid]:
            return describe(PARTITIONS[guid])
        case ["Partitions", guid, "$", "GetReplicas"]:
            return page(list_replicas(PARTITIONS[guid]), query)
        case ["test"]:
            layout = [sorted(one.replicas) for one in PARTITIONS.values()]
            return {"layout": layout, "nodes": STATUS, "log": LOG, "calls": CALLS["all"]}
    raise RefusalError("FABRIC_E_DOES_NOT_EXIST")


def post(path, query, body):
    match path:
        case ["Nodes", name, "$", "Deactivate" | "Activate" as call]:
            held = sum(name in dict(one.replicas) for one in PARTITIONS.values())
            STATUS[name] = "Up" if call == "Activate" else "Disabled"
            LOG.append(f"{call} {name} holding {held} {body.get('DeactivationIntent', '')}".strip())
        case ["Partitions", guid, "$", "Recover"]:
            LOG.append(f"Recover {PARTITIONS[guid].service['name']}")
            PARTITIONS[guid].lost = False
            PARTITIONS[guid].heal()
        case ["Partitions", guid, "$", call] | ["Services", _, "$", "GetPartitions", guid, "$", call]:
            move(PARTITIONS[guid], call, query)
        case ["test"]:
            SETTINGS.update(body)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        path, _, query = self.path.partition("?")
        path, query = [unquote(part) for part in path.strip("/").split("/")], dict(parse_qsl(query))
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        with LOCK:
            CALLS["all"] += path != ["test"]
            CALLS["moves"] += path[-1].startswith("Move")
            LOCK.notify_all()
            if path[-1].startswith("Move") and not LOCK.wait_for(
                lambda: CALLS["moves"] >= SETTINGS.get("gather", 0), 15
            ):
                LOG.append("the moves came one at a time")
            try:
                status, reply = 200, get(path, query) if self.command == "GET" else post(path, query, body)
            except RefusalError as refusal:
                status = 504 if "TIMEOUT" in refusal.args[0] else 400
                reply = {"Error": {"Code": refusal.args[0], "Message": refusal.args[-1]}}
            data = b"" if reply is None else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        """A script that stops leaves its connections open."""
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)


def read(path):
    with open(path, encoding="utf-8") as file:
        return json.load(file)


PROBLEM, SETTINGS = read(sys.argv[1]), read(sys.argv[2]) if sys.argv[2:] else {}
NODES = {node["name"]: node for node in PROBLEM["nodes"]}
TYPES = {kind["name"]: kind.get("capacities", {}) for kind in PROBLEM.get("nodeTypes", [])}
BUFFERS = {metric["name"]: metric.get("buffer", 0) for metric in PROBLEM.get("metrics", [])}
STATUS = {name: "Down" if node.get("state") == "down" else "Up" for name, node in NODES.items()} | SETTINGS.get(
    "nodes", {}
)
LOADS, CALLS, LOG, MOVES, LOCK = Counter(), Counter(), [], [], threading.Condition()
PARTITIONS, SERVICES = {}, {}
for each in PROBLEM["services"]:
    for place, listed in enumerate(each["partitions"]):
        made = Partition(each, listed, len(PARTITIONS), place)
        made.count(made.replicas, 1)
        made.heal()
        PARTITIONS[made.guid] = made
        SERVICES.setdefault(each["name"].removeprefix("fabric:/").replace("/", "~"), []).append(made)
CHILDREN = [one for one in PARTITIONS.values() if "affinity" in one.service]

server = Server(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
