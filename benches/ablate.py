#!/usr/bin/env python3
"""Switches off each technique in turn, and counts the runs that get worse or better.

A technique is tried only on the runs in which it takes part. Each run has one thread, and two run side by side.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

NEEDED = {"given", "presolve", "construction", "varisat", "explanation"}
# Descent is a step of these techniques, and has no turns of its own.
DESCENDING = {"tightening", "restart", "reselection", "consolidation"}
# A gap counts as wider if it grows by this much, and a proof as slower if it takes this factor and these seconds more.
WIDER, SLOWER = 0.003, (1.4, 0.03)
SMALL, MID, LARGE = (15, 60), (60, 600), (300, 6000)
REPAIRS = ("flat", "spike", "outage", "grow", "tight", "ragged", "policies")
SUITE = [
    *((family, size, "") for family in REPAIRS for size in (SMALL, MID)),
    *((family, LARGE, "") for family in ("tight", "ragged", "policies")),
    *((family, size, "") for family in ("overfull", "buffered") for size in (SMALL, MID, LARGE)),
    *(("balance", size, "--minimize peak,move-cost") for size in (SMALL, MID, LARGE)),
    *(("balance", size, f"--minimize peak --max-move-cost {size[1] // 4}") for size in (SMALL, MID)),
    *(("pack", size, "--minimize nodes,move-cost") for size in (SMALL, MID, LARGE)),
    *(("pack", size, f"--minimize nodes --max-move-cost {size[1] * 5}") for size in (SMALL, MID)),
    *(("uncapped", size, "--minimize imbalance,move-cost") for size in (SMALL, MID)),
    *(("empty", size, "--minimize nodes") for size in ((30, 16), (30, 24), (60, 40), (60, 48))),
    *(("overfull", size, "--max-move-cost 5") for size in (SMALL, MID)),
    *(("crowded", size, "--max-move-cost 5") for size in (SMALL, MID, LARGE)),
    *(("policies", SMALL, f"--minimize {first},move-cost") for first in ("peak", "nodes")),
    *(("balance", size, "--minimize imbalance,move-cost") for size in (SMALL, MID)),
    *(("ragged", size, "--minimize nodes,reserve") for size in (SMALL, MID)),
]


@dataclass
class Run:
    seconds: float
    gaps: list[float]
    figures: str
    techniques: set[str]


def solve(command: list[str]) -> Run:
    started = time.monotonic()
    done = subprocess.run([*command, "--json", "--threads", "1"], capture_output=True, text=True, check=False)
    seconds, plan = time.monotonic() - started, json.loads(done.stdout)
    objectives = plan["objectives"]
    gaps = [(each["value"] - each["bound"]) / (each["value"] or 1) for each in objectives]
    figures = ", ".join(f"{each['name']} {each['value']} >= {each['bound']}" for each in objectives if each["value"])
    table = [line.split() for line in done.stderr.splitlines()]
    techniques = {row[0] for row in table if len(row) == 6 and row[1].isdigit()} - NEEDED
    techniques |= {"descent"} if techniques & DESCENDING else set()
    return Run(seconds, gaps or [float(plan["status"] == "unknown")], figures or plan["status"], techniques)


def is_worse(run: Run, other: Run) -> bool:
    """Judges by the first objective that either leaves open, or else by the time to the proof."""
    for gap, others in zip(run.gaps, other.gaps, strict=False):
        if gap or others:
            return gap > others + WIDER or (gap > 0 and others == 0)
    return run.seconds > other.seconds * SLOWER[0] + SLOWER[1]


def write_problem(binary: str, family: str, size: tuple[int, int], seed: int, path: Path) -> None:
    shape = ["--nodes", str(size[0]), "--partitions", str(size[1]), "--seed", str(seed)]
    name = {"buffered": "spike", "crowded": "pack"}.get(family, family)
    problem = json.loads(subprocess.run([binary, "generate", name, *shape], check=True, capture_output=True).stdout)
    if family == "buffered":
        metrics = {metric for kind in problem["nodeTypes"] for metric in kind["capacities"]}
        problem["metrics"] = [{"name": metric, "buffer": 0.25} for metric in sorted(metrics)]
    if family == "crowded":
        load = {metric: most * 3 // 4 for metric, most in problem["nodeTypes"][0]["capacities"].items()}
        newcomer = {"name": "New", "kind": "stateless", "target": 3, "partitions": size[0] // 5, "load": load}
        problem["services"].append(newcomer)
    path.write_text(json.dumps(problem))


def compare(title: str, runs: dict[str, Run], others: dict[str, Run]) -> None:
    worse = [name for name, other in others.items() if is_worse(other, runs[name])]
    better = [name for name, other in others.items() if is_worse(runs[name], other)]
    print(f"{title}: {len(worse)} worse and {len(better)} better, of {len(others)}")
    for sign, names in (("-", worse), ("+", better)):
        for name in names:
            pair = [f"{run.figures} in {run.seconds:.2f} s" for run in (runs[name], others[name])]
            print(f"  {sign} {name}: {' -> '.join(pair)}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("runs", nargs="*", help="further runs, each a problem file with its flags in one argument")
    parser.add_argument("--techniques", help="only these, with commas between them")
    parser.add_argument("--against", metavar="BINARY", help="compare with another build instead")
    parser.add_argument("--only", default="", help="only the runs with this in their name")
    parser.add_argument("--seconds", default="2")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        cases = {Path(run).name: run.split() for run in args.runs if args.only in run}
        for family, size, flags in SUITE:
            name, path = f"{family}-{size[0]}-{size[1]} {flags}".strip(), Path(folder) / f"{len(cases)}.json"
            if args.only in name:
                write_problem(args.binary, family, size, args.seed, path)
                cases[name] = [str(path), *flags.split()]

        def run_all(binary: str, names: list[str], flags: list[str]) -> dict[str, Run]:
            commands = [[binary, "solve", *cases[name], "--time-limit", args.seconds, *flags] for name in names]
            return dict(zip(names, pool.map(solve, commands), strict=True))

        runs = run_all(args.binary, list(cases), ["--stats"])
        if args.against:
            compare(args.against, runs, run_all(args.against, list(cases), []))
            return 0
        seen = sorted(set().union(*(run.techniques for run in runs.values())))
        for technique in args.techniques.split(",") if args.techniques else seen:
            names = [name for name, run in runs.items() if technique in run.techniques]
            compare(f"without {technique}", runs, run_all(args.binary, names, ["--without", technique]))
    return 0


if __name__ == "__main__":
    sys.exit(main())
