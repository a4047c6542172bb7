"""Asks operators' questions of clusters like real ones and of Alibaba's, and prints a table in Markdown.

`small` and `large` have 30 and 300 nodes. `real` needs --data. `peers` puts general solvers and Rebalancer beside the
small balance and packing questions. A run's gap is that of its worst objective; for `imbalance` it is a share of
today's value.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import alibaba
import field
from checker import audit
from goal import Goal
from result import Run
from rules import Json, Problem, tenths
from runs import run_peer
from scope import find_extras, list_partitions
from table import describe


class Question(NamedTuple):
    name: str
    minimize: str
    budget: float = 0  # beyond the drains, as a share of the cost of moving everything


REPAIR = Question("Repair", "move-cost")
PEAK, PEAK_SOME = Question("Lowest peak", "peak,move-cost"), Question("Peak for 3%", "peak", 0.03)
BAND, BAND_SOME = Question("Into the band", "imbalance,move-cost"), Question("Balance for 3%", "imbalance", 0.03)
SHRINK, SHRINK_SOME = Question("Fewest nodes", "nodes,move-cost"), Question("Nodes for 10%", "nodes", 0.1)
FIELD = {
    "sql": (REPAIR, PEAK, BAND, BAND_SOME),
    "log": (PEAK, PEAK_SOME, BAND, BAND_SOME),
    "actors": (BAND, BAND_SOME),
    "vm": (SHRINK, SHRINK_SOME),
    "apps": (REPAIR, PEAK, SHRINK),
    "sparse": (PEAK_SOME, BAND, BAND_SOME, SHRINK),
}
RACED = {"sql": (BAND,), "vm": (SHRINK,), "sparse": (BAND, SHRINK)}
PEERS = ("cp-sat", "highs", "rebalancer")


@dataclass
class Case:
    name: str
    make: Callable[[], Json]
    questions: tuple[Question, ...]
    seconds: int


@dataclass
class Answer:
    plan: Json
    gap: float
    seconds: float
    mib: int
    faults: list[str]

    def figures(self) -> str:
        def show(own: Json) -> str:
            value = f"{own['value']:,}"
            return f"`{own['name']}` " + (
                f"**{value}**" if own["bound"] == own["value"] else f"{value} ≥ {own['bound']:,}"
            )

        return ", ".join(show(own) for own in self.plan["objectives"] if own["value"]) or self.plan["status"]


def list_cases(suite: str, seed: int, data: Path) -> Iterator[Case]:
    if suite == "real":
        tianchi = partial(alibaba.tianchi, data / "tianchi-2018-b.zip")
        yield Case("tianchi-1", partial(tianchi, 1), (REPAIR, SHRINK), 30)
        yield Case("tianchi-7", partial(tianchi, 7), (REPAIR, PEAK_SOME, SHRINK), 30)
        yield Case("tianchi-7-avoid", partial(tianchi, 7, avoids=True), (REPAIR, SHRINK), 30)
        tables = (data / f"gpu-2023-{name}.csv.xz" for name in ("nodes", "pods"))
        yield Case("gpu", partial(alibaba.gpu, *tables), (SHRINK,), 10)
        return
    nodes, seconds = (300, 10) if suite == "large" else (30, 3)
    for shape, questions in (RACED if suite == "peers" else FIELD).items():
        yield Case(f"{shape}-{nodes}", partial(field.generate, shape, nodes, seed), questions, seconds)


def find_budget(problem: Json, share: float) -> int:
    draining = {node["name"] for node in problem["nodes"] if node.get("state") == "draining"}
    costs = (
        tenths((service | partition).get("moveCost", 1)) * (share + (replica["node"] in draining))
        for service in problem["services"]
        for partition in list_partitions(service)
        for replica in partition["replicas"]
    )
    return int(sum(costs) / 10)


def ask(binary: str, problem: Json, path: Path, question: Question, limit: int) -> Answer:
    def check(*files: Path) -> Json:
        found: Json = json.loads(
            subprocess.run([binary, "check", *files, "--json"], capture_output=True, check=False).stdout
        )
        return found

    output = path.with_suffix(".plan")
    output.unlink(missing_ok=True)
    flags = ["--minimize", question.minimize, "--time-limit", str(limit), "-o", str(output)]
    flags += ["--max-move-cost", str(find_budget(problem, question.budget))] if question.budget else []
    started = time.perf_counter()
    ended = subprocess.run(["time", "-f", "%M", binary, "solve", str(path), *flags], capture_output=True, check=False)
    seconds, mib = time.perf_counter() - started, int(ended.stderr.split()[-1]) // 1024
    plan = {"objectives": []} | json.loads(output.read_bytes())
    if "layout" not in plan:
        return Answer(plan | {"objectives": []}, float(plan["status"] != "infeasible"), seconds, mib, [])
    faults = [f"took {seconds:.1f} s"] if seconds > 1.1 * limit + 0.5 else []
    faults += [violation["message"] for violation in check(path, output)["violations"]]
    faults += [] if find_extras(problem) else audit(Problem(problem), plan)
    today = {"imbalance": check(path)["objectives"]["imbalance"]}
    gaps = (
        (own["value"] - own["bound"]) / max(own["value"], today.get(own["name"], 0), 0.1) for own in plan["objectives"]
    )
    return Answer(plan, max(gaps), seconds, mib, faults)


def race(problem: Json, path: Path, question: Question, answer: Answer, limit: float) -> list[str]:
    """The cost of each peer's moves into the band, or onto as few nodes as Quorate's layout has."""
    found = {own["name"]: own for own in answer.plan["objectives"]}
    goal = Goal("move-cost", question == BAND, found["nodes"]["value"] if question == SHRINK else None)
    runs = [run_peer(peer, path, goal, limit) for peer in PEERS]
    answer.faults += [f"{run.solver} {fault}" for run in runs for fault in run.faults]
    if question == SHRINK or not found["imbalance"]["value"]:
        ours = Run("quorate", 0, answer.plan["status"], 0, found["move-cost"]["value"], found["move-cost"]["bound"])
        answer.faults += [f"contradicts {run.solver}" for run in runs if ours.contradicts(run)]
        answer.faults += [] if goal.is_met(Problem(problem), answer.plan["layout"]) else ["misses the peers' goal"]
    return [
        describe(run) if run.value is not None else "no layout" + f", ≥ {run.bound:,}" * bool(run.bound) for run in runs
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("suites", nargs="+", choices=("small", "large", "real", "peers"))
    add("--seed", type=int, default=1, help="of the generated clusters")
    add("--only", default="", metavar="TEXT", help="run only the clusters whose names hold this")
    add("--data", type=Path, default=Path(), metavar="FOLDER", help="with Alibaba's files; see README.md")
    add("--peer-limit", type=float, default=30, metavar="SECONDS", help="default: %(default)s")
    add("--binary", default="target/release/quorate", help="default: %(default)s")
    args = parser.parse_args()
    columns = ["Cluster", "Question", "Quorate", "Gap", "Seconds", "MiB", *(PEERS if "peers" in args.suites else ())]
    print(f"| {' | '.join(columns)} |\n{'| --- ' * len(columns)}|")
    cases = [(suite, case) for suite in args.suites for case in list_cases(suite, args.seed, args.data)]
    answers = []
    with tempfile.TemporaryDirectory() as folder:
        for suite, case in (pair for pair in cases if args.only in pair[1].name):
            problem, path = case.make(), Path(folder) / f"{case.name}.json"
            path.write_text(json.dumps(problem))
            for question in case.questions:
                answers.append(answer := ask(args.binary, problem, path, question, case.seconds))
                cells = [
                    case.name,
                    question.name,
                    answer.figures(),
                    f"{answer.gap:.1%}",
                    f"{answer.seconds:.1f}",
                    str(answer.mib),
                ]
                cells += race(problem, path, question, answer, args.peer_limit) if suite == "peers" else []
                print(f"| {' | '.join(cells)} |", *(f"FAULT: {fault}" for fault in answer.faults[:3]), flush=True)
    if not answers:
        sys.exit("no cluster matches")
    gaps = [answer.gap for answer in answers]
    close, near = (sum(gap <= most for gap in gaps) for most in (0.01, 0.05))
    print(f"\nOf {len(gaps)} runs, {close} end within 1% and {near} within 5%.")
    print(f"The median gap is {median(gaps):.2%}, and the worst {max(gaps):.1%}.")
    return any(answer.faults for answer in answers)


if __name__ == "__main__":
    sys.exit(main())
