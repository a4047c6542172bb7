#!/usr/bin/env python3
"""Records single-thread plans on a spread of problems, or compares a binary with such a record.

One thread takes its turns by counted work, so a run repeats. A change that only moves or renames code therefore keeps
every finished plan, and every step of a run that the time limit cuts short.
"""

import argparse
import hashlib
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypedDict

SECONDS = 1
SIZES = ((12, 50), (40, 400))
REPAIRS = ("routine", "flat", "count", "spike", "outage", "grow", "tight", "ragged", "empty", "policies", "overfull")
QUESTIONS = [(family, "") for family in REPAIRS] + [
    ("balance", "--minimize peak,move-cost"),
    ("balance", "--minimize peak --max-move-cost 60"),
    ("balance", "--minimize imbalance,move-cost"),
    ("uncapped", "--minimize imbalance"),
    ("pack", "--minimize nodes,move-cost"),
    ("pack", "--minimize nodes --max-move-cost 100"),
    ("ragged", "--minimize nodes,reserve"),
    ("policies", "--minimize peak"),
]


class Run(TypedDict):
    """A run's steps, and the digest of its layout if it finished."""

    steps: list[str]
    layout: str | None


def solve(binary: str, family: str, flags: str, size: tuple[int, int]) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        problem = Path(folder) / "problem.json"
        shape = ["--nodes", str(size[0]), "--partitions", str(size[1])]
        subprocess.run([binary, "generate", family, *shape, "-o", problem], check=True, capture_output=True)
        limits = ["--threads", "1", "--time-limit", str(SECONDS)]
        command = [binary, "solve", str(problem), "--json", *limits, *flags.split()]
        plan = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    steps = [f"{step['objective']} {step.get('value')} >= {step['bound']}" for step in plan.get("history", [])]
    digest = hashlib.sha256(json.dumps(plan.get("layout")).encode()).hexdigest()
    return {"steps": steps, "layout": digest if plan["status"] in ("optimal", "infeasible") else None}


def agree(first: Run, second: Run) -> bool:
    if first["layout"] and second["layout"]:
        return first == second
    # The last steps before the time limit may come from work that it cut short.
    shared = max(0, min(len(first["steps"]), len(second["steps"])) - 2)
    return first["steps"][:shared] == second["steps"][:shared]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("record", "compare"))
    parser.add_argument("binary")
    parser.add_argument("record", type=Path)
    args = parser.parse_args()
    with ThreadPoolExecutor(2) as pool:
        jobs = {
            f"{family}-{size[0]}-{size[1]} {flags}".strip(): pool.submit(solve, args.binary, family, flags, size)
            for family, flags in QUESTIONS
            for size in SIZES
        }
    runs = {name: job.result() for name, job in jobs.items()}
    if args.action == "record":
        args.record.write_text(json.dumps(runs))
        return 0
    recorded = json.loads(args.record.read_text())
    changed = [name for name, run in runs.items() if not agree(run, recorded[name])]
    print(*changed, f"{len(runs) - len(changed)} of {len(runs)} runs are unchanged", sep="\n")
    return 1 if changed else 0


if __name__ == "__main__":
    sys.exit(main())
