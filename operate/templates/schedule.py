"""Carries out a Quorate schedule. Until it is given --apply, it prints the steps and calls nothing."""

from __future__ import annotations

import argparse
import os
import re
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, NoReturn
from xml.etree import ElementTree

GUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
TIMED_OUT = re.compile(r"TIMEOUT|timed out|ClientRequestError|ConnectionError")
BUSY = re.compile(r"LOADBALANCER_NOT_READY|currently busy|RECONFIGURATION_PENDING|SERVICE_TOO_BUSY")
ALREADY = re.compile(r"ALREADY_(PRIMARY|SECONDARY|AUXILIARY|INSTANCE)")
REFUSED = re.compile(r"CONSTRAINT_NOT_SATISFIED")
HELD_SECONDS = 86400
FIRST_PAUSE = 0.05


class StopError(Exception):
    """Why the script goes no further."""


@dataclass(eq=False)
class Partition:
    """A state has a place for each of `nodes`: P primary, S secondary or instance, - none, ? any."""

    service: str
    id: str
    siblings: int
    stateful: bool
    recover: bool
    nodes: list[str]
    states: list[str]
    adds: int = 0
    guid: str = ""

    def __str__(self) -> str:
        return f"{self.service} partition {self.id}"


@dataclass
class Seen:
    """A partition as the cluster has it. `strays` has the roles of its replicas on nodes that the plan lacks."""

    state: str
    strays: dict[str, str]
    auxiliaries: set[str]
    building: bool
    has_down: bool
    lost: bool

    def matches(self, pattern: str) -> bool:
        return fnmatchcase(self.state, pattern)


@dataclass(eq=False)
class Step:
    """It takes its partition from state number `before` to state number `after`."""

    wave: int
    action: str
    partition: Partition
    source: str
    target: str
    marks: list[str]
    before: int
    after: int
    force: bool = False
    call: Future[Any] | None = None
    accepted: str | None = None
    refused_strays: list[str] = field(default_factory=list)
    reply: str = ""
    last_seen: str = ""
    last_progress: float = 0

    def __str__(self) -> str:
        ends = "".join(f" {word} {node}" for word, node in (("from", self.source), ("to", self.target)) if node)
        return f"{self.action} {self.partition}{ends}" + (f" ({', '.join(self.marks)})" if self.marks else "")

    @property
    def is_ours(self) -> bool:
        """The cluster adds, drops and promotes by itself; only moves and swaps wait for the script."""
        return bool(self.source and self.target)


partitions: list[Partition] = []
steps: list[Step] = []
facts: dict[str, list[str]] = {"deactivate": [], "down": [], "ailing": [], "note": []}


def add_partition(service: str, name: str, siblings: str, marks: str, state: str, *nodes: str) -> None:
    stateful, recover = "stateful" in marks, "recover" in marks
    partitions.append(Partition(service, name, int(siblings), stateful, recover, list(nodes), [state]))


def add_step(wave: str, action: str, number: str, source: str, target: str, state: str, marks: str) -> None:
    partition = partitions[int(number)]
    partition.states.append(state)
    partition.adds += action == "add"
    after = len(partition.states) - 1
    steps.append(Step(int(wave), action, partition, source, target, marks.split(), after - 1, after))


def add_fact(kind: str, text: str) -> None:
    facts[kind].append(text)


def say(text: str, file: Any = None) -> None:
    print("".join(letter if letter.isprintable() else "?" for letter in text), file=file, flush=True)


def describe(error: BaseException) -> str:
    detail = getattr(getattr(error, "error", None), "error", None)
    return f"{detail.code}: {detail.message}" if detail else f"{type(error).__name__}: {error}"


class Cluster:
    """The calls that the script makes, through sfctl's own client and credentials."""

    def __init__(self) -> None:
        from sfctl.apiclient import create  # type: ignore[import-not-found]

        self.create, self.local = create, threading.local()
        self.readers, self.movers = ThreadPoolExecutor(16), ThreadPoolExecutor(100)

    def call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        if not hasattr(self.local, "client"):
            self.local.client = self.create(None)
            self.local.client.config.keep_alive = True
        return getattr(self.local.client, method)(*arguments, **keywords)

    def read(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        """Asks up to three times, as a gateway closes idle connections and is sometimes busy."""
        for pause in (0, 1):
            try:
                return self.call(method, *arguments, **keywords)
            except Exception as error:
                if not (TIMED_OUT.search(describe(error)) or BUSY.search(describe(error))):
                    raise
                time.sleep(pause)
        return self.call(method, *arguments, **keywords)

    def read_all(self, method: str, *arguments: Any) -> list[Any]:
        items: list[Any] = []
        token = None
        while True:
            page = self.read(method, *arguments, continuation_token=token)
            items += page.items or []
            if not page.continuation_token:
                return items
            if page.continuation_token == token:
                raise StopError(f"the cluster answers {method} with the same page again")
            token = page.continuation_token

    def resolve(self, siblings: list[Partition]) -> None:
        """Finds the GUIDs of one service's partitions, whose ids are names or positions in the order of the keys."""
        service = siblings[0].service
        try:
            found = [one.partition_information for one in self.read_all("get_partition_info_list", to_id(service))]
        except Exception as error:
            raise StopError(f"cannot list the partitions of {service}; if it is new, create it first") from error
        found.sort(key=lambda one: int(getattr(one, "low_key", 0)))
        guids = {getattr(one, "name", str(position)): one.id for position, one in enumerate(found)}
        for partition in siblings:
            is_only = len(found) == 1 and found[0].service_partition_kind == "Singleton"
            partition.guid = found[0].id if is_only else guids.get(partition.id, "")
            if not partition.guid or len(found) != partition.siblings:
                raise StopError(f"{service} is not partitioned as in the plan")

    def look(self, partition: Partition) -> Seen:
        replicas = self.read_all("get_replica_info_list", partition.guid)
        statuses = {replica.replica_status for replica in replicas}
        places, strays, auxiliaries = ["-"] * len(partition.nodes), {}, set()
        for replica in (replica for replica in replicas if replica.replica_status == "Ready"):
            role, node = getattr(replica, "replica_role", None) or "", replica.node_name
            letter = "P" if role == "Primary" else "S"
            slots = (slot for slot, name in enumerate(partition.nodes) if name == node and places[slot] == "-")
            slot = next(slots, None)
            if slot is None:
                strays[node] = letter
            else:
                places[slot] = letter
            if "Auxiliary" in role:
                auxiliaries.add(node)
        in_doubt = partition.stateful and (partition.recover or "Down" in statuses)
        lost = in_doubt and self.read("get_partition_info", partition.guid).partition_status == "InQuorumLoss"
        return Seen("".join(places), strays, auxiliaries, "InBuild" in statuses, "Down" in statuses, lost)

    def move(self, step: Step, seen: Seen, role: str, source: str) -> Future[Any]:
        """The cluster answers only once the new replica is built, so the call goes on beside the others."""
        partition, service = step.partition, to_id(step.partition.service)
        call: tuple[str, ...]
        if role == "P":
            call = ("move_primary_replica", partition.guid, step.target)
        elif source in seen.auxiliaries:
            call = ("move_auxiliary_replica", service, partition.guid, source, step.target)
        elif partition.stateful:
            call = ("move_secondary_replica", partition.guid, source, step.target)
        else:
            call = ("move_instance", service, partition.guid, source, step.target)
        return self.movers.submit(self.call, *call, ignore_constraints=step.force)

    def read_settings(self) -> dict[str, str]:
        manifest = ElementTree.fromstring(self.read("get_cluster_manifest").manifest.lstrip("\ufeff"))
        found = manifest.findall(".//{*}Section[@Name='PlacementAndLoadBalancing']/{*}Parameter")
        return {setting.get("Name", ""): setting.get("Value", "").strip().lower() for setting in found}

    def read_nodes(self) -> dict[str, str]:
        return {node.name: node.node_status for node in self.read_all("get_node_info_list")}

    def read_errors(self) -> list[str]:
        """The nodes and applications whose health is Error, and `cluster` for an error of its own."""
        health = self.read("get_cluster_health", exclude_health_statistics=True)
        parts = (health.node_health_states or []) + (health.application_health_states or [])
        names = [part.name for part in parts if part.aggregated_health_state == "Error"]
        has_own = any(event.health_state == "Error" for event in health.health_events or [])
        return names + ["cluster"] * (has_own or (health.aggregated_health_state == "Error" and not names))


def to_id(service: str) -> str:
    return re.sub("^fabric:/", "", service).replace("/", "~")


def is_held(settings: dict[str, str], switch: str, interval: str) -> bool:
    seconds = re.match(r"\d+", settings.get(interval, ""))
    return settings.get(switch) == "false" or bool(seconds and int(seconds[0]) >= HELD_SECONDS)


def reverse(done: list[Step]) -> list[Step]:
    """The way back. What the cluster added, dropped or promoted stays."""
    turned = [replace(step, source=step.target, target=step.source, marks=[]) for step in done if step.is_ours]
    for step, original in zip(turned, (step for step in done if step.is_ours)):
        step.before, step.after = original.after, original.before
        step.force = "ignore-constraints" in original.marks
    return turned[::-1]


def in_waves(todo: list[Step]) -> list[list[Step]]:
    waves: dict[int, list[Step]] = {}
    for step in todo:
        waves.setdefault(step.wave, []).append(step)
    return list(waves.values())


class Run:
    """One run with --apply."""

    def __init__(self, flags: argparse.Namespace) -> None:
        self.flags, self.cluster = flags, Cluster()

    def carry_out(self) -> None:
        """Nothing changes until every check has passed."""
        flags, cluster = self.flags, self.cluster
        seen = self.survey()
        todo = self.find_remaining(seen)
        nodes, settings = cluster.read_nodes(), cluster.read_settings()
        self.check_steps(todo, seen, nodes, settings)
        if todo and not flags.allow_balancer:
            self.check_balancer(todo, settings)
        if todo:
            self.check_health(patience=0)
        leaving = [] if flags.keep_nodes else facts["deactivate"]
        if flags.undo:
            self.set_nodes(leaving, "Up")
        for partition in (partition for partition in partitions if seen[partition].lost and not flags.undo):
            say(f"Recovering {partition} from quorum loss, which may lose data")
            cluster.call("recover_partition", partition.guid)
        waves = in_waves(todo)
        for number, wave in enumerate(waves, 1):
            say(f"Wave {number} of {len(waves)}")
            self.run_wave(wave)
            self.check_health(flags.patience)
        if not flags.undo:
            self.set_nodes(leaving, "Disabled")
        say("Done." + (" Release the balancer when you are ready." if todo and not flags.allow_balancer else ""))

    def pauses(self, seconds: float) -> Any:
        """Yields at once, and then after ever longer pauses, until the time is up."""
        deadline, pause = time.monotonic() + seconds, FIRST_PAUSE
        yield
        while time.monotonic() < deadline:
            time.sleep(min(pause, self.flags.poll))
            pause *= 2
            yield

    def survey(self) -> dict[Partition, Seen]:
        """Looks at every partition, and waits for those that an earlier run left on their way."""
        unresolved: dict[str, list[Partition]] = {}
        for partition in partitions:
            partition.guid = partition.id
            if not GUID.fullmatch(partition.id):
                unresolved.setdefault(partition.service, []).append(partition)
        list(self.cluster.readers.map(self.cluster.resolve, unresolved.values()))
        seen: dict[Partition, Seen] = {}
        unsettled, started = partitions, time.monotonic()
        for _ in self.pauses(self.flags.timeout):
            seen.update(zip(unsettled, self.cluster.readers.map(self.cluster.look, unsettled)))
            for partition in unsettled:
                self.refuse_if_lost(partition, seen[partition])
            unsettled = [one for one in unsettled if not seen[one].lost and not self.positions(one, seen[one])]
            if not unsettled:
                return seen
            # A move that has just ended shows its old replica for a moment.
            astray = [partition for partition in unsettled if not seen[partition].building]
            if astray and time.monotonic() > started + self.flags.poll:
                raise stale(astray[0], seen[astray[0]], 0)
        raise StopError(f"{unsettled[0]} is still building a replica after {self.flags.timeout:g} s")

    @staticmethod
    def positions(partition: Partition, seen: Seen) -> list[int]:
        fitting = [position for position, state in enumerate(partition.states) if seen.matches(state)]
        return fitting if len(seen.strays) <= partition.adds else []

    @staticmethod
    def refuse_if_lost(partition: Partition, seen: Seen) -> None:
        if seen.lost and not partition.recover:
            raise StopError(f"{partition} is in quorum loss. Bring its nodes back, or capture and plan again.")

    def find_remaining(self, seen: dict[Partition, Seen]) -> list[Step]:
        """A replica that has been to a spare node and back looks untouched, so later waves tell which it is."""
        fitting = {partition: self.positions(partition, seen[partition]) or [0] for partition in partitions}
        begun = max(
            (step.wave for step in steps if step.is_ours and fitting[step.partition][0] >= step.after), default=0
        )
        position = {partition: fitting[partition][0] for partition in partitions}
        for step in (step for step in steps if step.wave < begun and step.is_ours):
            later = [one for one in fitting[step.partition] if one >= step.after]
            position[step.partition] = later[0] if later else position[step.partition]
        if self.flags.undo:
            return reverse([step for step in steps if step.after <= position[step.partition]])
        is_met = {step: not step.is_ours and step.after in fitting[step.partition] for step in steps}
        return [step for step in steps if step.after > position[step.partition] and not is_met[step]]

    def check_steps(
        self, todo: list[Step], seen: dict[Partition, Seen], nodes: dict[str, str], settings: dict[str, str]
    ) -> None:
        flags = self.flags
        returning = facts["deactivate"] if flags.undo and not flags.keep_nodes else []
        for step in todo:
            status = nodes.get(step.target, "not in the cluster")
            if step.target and step.action != "swap" and status != "Up" and step.target not in returning:
                raise StopError(f"{step}: {step.target} is {status}, and must be Up")
            if step.action == "swap" and step.target in seen[step.partition].auxiliaries:
                raise StopError(f"{step}: the replica there is auxiliary, and cannot be the primary")
            if flags.undo:
                step.force &= flags.ignore_constraints
                continue
            # The cluster takes no ordinary move from a node that it is deactivating.
            is_hard = "upgrade-domain" in step.marks and settings.get("UpgradeDomainConstraintPriority") == "0"
            is_leaving = nodes.get(step.source) in ("Disabling", "Disabled")
            step.force = bool(step.target) and ("ignore-constraints" in step.marks or is_hard or is_leaving)
        forced = [step for step in todo if step.force]
        if forced and not flags.ignore_constraints:
            raise StopError(
                f"the cluster takes {len(forced)} of the steps only with its constraints ignored, "
                f"such as: {forced[0]}. Pass --ignore-constraints to allow that."
            )

    @staticmethod
    def check_balancer(todo: list[Step], settings: dict[str, str]) -> None:
        needs = [("LoadBalancingEnabled", "MinLoadBalancingInterval")]
        if any(step.force or "upgrade-domain" in step.marks for step in todo):
            needs.append(("ConstraintCheckEnabled", "MinConstraintCheckInterval"))
        missing = [interval for switch, interval in needs if not is_held(settings, switch, interval)]
        if missing:
            raise StopError(
                "the cluster's balancer is not held, and would undo these steps. In the PlacementAndLoadBalancing "
                f"section of its settings, set {' and '.join(missing)} to 31536000 (seconds) for now; "
                "or pass --allow-balancer."
            )

    def check_health(self, patience: float) -> None:
        """What the plan knows to be down or short of replicas is no reason to stop."""
        allowed = {*self.flags.allow_unhealthy, *facts["down"]}
        if "all" in self.flags.allow_unhealthy:
            return
        for _ in self.pauses(patience):
            errors = [name for name in self.cluster.read_errors() if name not in allowed]
            errors = [name for name in errors if not any(one.startswith(name + "/") for one in facts["ailing"])]
            if not errors:
                return
        raise StopError(
            f"the health of {', '.join(errors[:10])} is Error. Mend that and run this again, "
            "or pass --allow-unhealthy with each name, or with `all`."
        )

    def set_nodes(self, names: list[str], status: str) -> None:
        nodes = self.cluster.read_nodes() if names else {}
        changing = ("Up",) if status == "Disabled" else ("Disabling", "Disabled")
        for name in (name for name in names if nodes.get(name) in changing):
            say(f"{'Deactivating' if status == 'Disabled' else 'Activating'} {name}")
            if status == "Disabled":
                self.cluster.call("disable_node", name, deactivation_intent="RemoveData")
            else:
                self.cluster.call("enable_node", name)
        for _ in self.pauses(self.flags.timeout if names else 0):
            nodes = self.cluster.read_nodes() if names else {}
            waiting = [name for name in names if nodes.get(name, status) not in (status, "Down", "Removed")]
            if not waiting:
                return
        raise StopError(
            f"{waiting[0]} is still {nodes[waiting[0]]} after {self.flags.timeout:g} s; see its safety checks"
        )

    def run_wave(self, wave: list[Step]) -> None:
        deadline, pause = time.monotonic() + self.flags.timeout, FIRST_PAUSE
        while True:
            idle = [step for step in wave if not step.call or step.call.done()]
            looks = self.cluster.readers.map(self.cluster.look, [step.partition for step in idle])
            done = {step for step, seen in zip(idle, looks) if self.advance(step, seen)}
            wave = [step for step in wave if step not in done]
            if not wave:
                return
            if time.monotonic() > deadline:
                raise StopError(f"not done after {self.flags.timeout:g} s: {wave[0]}")
            calls = [step.call for step in wave if step.call]
            if calls:
                wait(calls, min(pause, self.flags.poll))
            else:
                time.sleep(min(pause, self.flags.poll))
            pause = min(2 * pause, self.flags.poll)

    def advance(self, step: Step, seen: Seen) -> bool:
        """Takes a step further, and tells whether it is done."""
        self.refuse_if_lost(step.partition, seen)
        if seen.matches(step.partition.states[step.after]) and not seen.lost:
            say(f"  {step}")
            return True
        # The cluster waits for a replica that is down to come back, by default for half an hour, before it rebuilds it.
        if seen.building or seen.state != step.last_seen or (step.action == "add" and seen.has_down):
            step.last_seen, step.last_progress = seen.state, time.monotonic()
        if step.call:
            self.take_reply(step, seen)
            return False
        if time.monotonic() > step.last_progress + self.flags.patience:
            waiting = "the cluster has not done it" if step.is_ours else "the cluster does this by itself, and has not"
            hint = " It moves no partition that lacks a replica." if BUSY.search(step.reply) else ""
            raise StopError(f"{step}: {waiting} in {self.flags.patience:g} s. {step.reply}{hint}".strip())
        if seen.building or seen.lost or step.accepted == seen.state:
            return False
        if seen.matches(step.partition.states[step.before]):
            self.send(step, seen)
        elif step.accepted is None and not step.reply:
            raise stale(step.partition, seen, step.before)
        return False

    def send(self, step: Step, seen: Seen) -> None:
        roles = {node: role for node, role in zip(step.partition.nodes, seen.state) if role != "-"}
        strays = [node for node in seen.strays if node not in step.refused_strays]
        if step.action == "move":
            role, source = roles[step.source], step.source
        elif step.action == "swap" or (step.action == "add" and step.partition.stateful and step.target in roles):
            role, source = "P", ""
        elif step.action == "add" and strays:
            role, source = seen.strays[strays[0]], strays[0]
        else:
            return
        step.call, step.accepted = self.cluster.move(step, seen, role, source), seen.state

    def take_reply(self, step: Step, seen: Seen) -> None:
        error, step.call = step.call and step.call.exception(), None
        if not error or ALREADY.search(describe(error)):
            return
        step.accepted, step.reply = None, describe(error)
        is_refused = REFUSED.search(step.reply)
        strays = [node for node in seen.strays if node not in step.refused_strays]
        if is_refused and step.action == "add" and len(strays) > 1:
            step.refused_strays.append(strays[0])
        elif is_refused and self.flags.undo and self.flags.ignore_constraints and not step.force:
            step.force = True
        elif is_refused and self.flags.undo:
            raise StopError(
                f"{step}: {step.reply}. The old layout breaks a rule; pass --ignore-constraints to go back."
            )
        elif not (TIMED_OUT.search(step.reply) or BUSY.search(step.reply)):
            raise StopError(f"{step}: {step.reply}")


def stale(partition: Partition, seen: Seen, position: int) -> StopError:
    places = " ".join(f"{node}={role}" for node, role in [*zip(partition.nodes, seen.state), *seen.strays.items()])
    return StopError(
        f"{partition} is not where the plan saw it: {places}, and {partition.states[position]} was expected. "
        "Capture the cluster and plan again."
    )


def print_steps(flags: argparse.Namespace) -> None:
    nodes = [] if flags.keep_nodes else facts["deactivate"]
    if flags.undo and nodes:
        say(f"Activate {', '.join(nodes)}")
    for partition in (partition for partition in partitions if partition.recover and not flags.undo):
        say(f"Recover {partition} if it is in quorum loss, which may lose data")
    waves = in_waves(reverse(steps) if flags.undo else steps)
    for number, wave in enumerate(waves, 1):
        say(f"Wave {number} of {len(waves)}")
        for step in wave:
            say(f"  {step}")
    if not flags.undo and nodes:
        say(f"Deactivate {', '.join(nodes)}")
    needs_force = not flags.undo and any("ignore-constraints" in step.marks for step in steps)
    say(f"Nothing was changed. Run this again with --apply{' --ignore-constraints' * needs_force}.")


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser("bash SCRIPT", description=__doc__, allow_abbrev=False)
    for flag, meaning in (
        ("--apply", "change the cluster"),
        ("--undo", "take back the moves and swaps that have been made, and activate the nodes again"),
        ("--ignore-constraints", "allow the steps that the cluster takes only with its constraints ignored"),
        ("--allow-balancer", "start although the cluster's balancer is not held"),
        ("--keep-nodes", "neither deactivate nor activate the drained nodes"),
    ):
        parser.add_argument(flag, action="store_true", help=meaning)
    meaning = "go on although this node or application is in error; also `cluster` or `all`"
    parser.add_argument("--allow-unhealthy", action="append", default=[], metavar="NAME", help=meaning)
    for name, default, meaning in (
        ("timeout", "3600", "the longest wait for one wave"),
        ("patience", "60", "the longest wait for a step that shows no progress, or for health to return"),
        ("poll", "5", "the longest pause between looks"),
    ):
        variable = f"QUORATE_{name.upper()}"
        text = f"{meaning} (default: ${variable}, or {default})"
        parser.add_argument(f"--{name}", type=float, default=os.environ.get(variable, default), metavar="S", help=text)
    return parser.parse_args()


def fail(message: str, status: int) -> NoReturn:
    """Does not wait for the moves that are under way, which the cluster finishes by itself."""
    say(f"error: {message}", sys.stderr)
    os._exit(status)


def main() -> None:
    flags = parse_flags()
    for note in facts["note"]:
        say(note)
    try:
        if flags.apply:
            Run(flags).carry_out()
        else:
            print_steps(flags)
    except KeyboardInterrupt:
        fail("interrupted; run this again to carry on, or with --undo to go back", 130)
    except StopError as error:
        fail(f"{error}" + (f" ({describe(error.__cause__)})" if error.__cause__ else ""), 1)
    except Exception as error:
        fail(f"a call to the cluster failed: {describe(error)}", 1)
