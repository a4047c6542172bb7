"""Runs Quorate and its peers on one instance, one at a time."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from checker import audit
from goal import Goal
from instances import Instance
from result import Row, Run
from rules import Json, Problem
from scope import find_extras

# A peer has this long to read the problem, build its model and check its layout.
PEER_GRACE_SECONDS = 120


@dataclass(frozen=True)
class Race:
    binary: str
    limits: list[float]
    peers: list[str]
    peer_limit: float
    plans: Path

    def run(self, instance: Instance) -> Row:
        raw = json.loads(instance.path.read_bytes())
        problem = None if find_extras(raw) else Problem(raw)
        ours = [self.run_quorate(instance, problem, limit) for limit in self.limits]
        fair = [peer for peer in self.peers if problem and is_fair(peer, instance, problem)]
        peers = [run_peer(peer, instance.path, Goal(instance.objective), self.peer_limit) for peer in fair]
        for run in ours:
            others = (other for other in ours + peers if other is not run)
            run.faults += [f"contradicts {other.solver}" for other in others if run.contradicts(other)]
        return Row(instance.path.stem, instance.objective, "independent" if problem else "quorate check", ours, peers)

    def run_quorate(self, instance: Instance, problem: Problem | None, limit: float) -> Run:
        """The time is the whole process's. GNU time measures memory, as a child's own count begins at its parent's."""
        path = self.plans / f"{instance.path.stem}-{limit:g}s.json"
        path.unlink(missing_ok=True)
        minimize = [] if instance.objective == "unplaced" else ["--minimize", instance.objective]
        solve = [self.binary, "solve", str(instance.path), *minimize, "--time-limit", str(limit), "-o", str(path)]
        started = time.perf_counter()
        ended = subprocess.run(["time", "-f", "%M", *solve], capture_output=True, text=True, check=False)
        run = Run("quorate", limit, "failed", time.perf_counter() - started, mib=int(ended.stderr.split()[-1]) // 1024)
        if not path.exists():
            run.faults.append(f"wrote no plan: {ended.stderr.splitlines()[0]}")
            return run
        plan = json.loads(path.read_bytes())
        run.status = plan["status"]
        if run.status in ("optimal", "feasible"):
            run.value, run.bound = read_objective(plan, instance.objective)
            run.faults += audit(problem, plan)[:10] if problem else self.check(instance, path)
        if run.seconds > limit * 1.1 + 0.5:
            run.faults.append(f"took {run.seconds:.1f} s")
        return run

    def check(self, instance: Instance, plan: Path) -> list[str]:
        ended = subprocess.run([self.binary, "check", instance.path, plan, "--json"], capture_output=True, check=False)
        return ["fails `quorate check`"] if json.loads(ended.stdout)["violations"] else []


def run_peer(peer: str, problem: Path, goal: Goal, limit: float) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        result, script = Path(folder) / "run.json", Path(__file__).with_name("peer.py")
        command = [sys.executable, *map(str, (script, peer, problem, json.dumps(goal), limit, result))]
        try:
            subprocess.run(command, stdout=sys.stderr, timeout=limit + PEER_GRACE_SECONDS, check=True)
        except subprocess.SubprocessError as error:
            return Run(peer, limit, "failed", limit, faults=[str(error)])
        return Run(**json.loads(result.read_bytes()))


def is_fair(peer: str, instance: Instance, problem: Problem) -> bool:
    """Whether the peer's model poses the same question."""
    if peer == "rebalancer":
        return instance.objective == "move-cost" and all(p.primary_load is None for p in problem.partitions)
    return instance.objective in ("move-cost", "peak", "nodes")


def read_objective(plan: Json, name: str) -> tuple[float | None, float]:
    """A layout that leaves replicas out or uses the reserve has no later value to compare."""
    for objective in plan["objectives"]:
        if objective["name"] == name:
            return objective["value"], objective["bound"]
        if objective["value"]:
            break
    return None, 0
