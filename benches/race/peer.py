"""peer.py SOLVER PROBLEM GOAL SECONDS RESULT: runs one peer, checks its layout, and writes a `Run` as JSON."""

import json
import math
import os
import sys
from dataclasses import asdict
from pathlib import Path

import compact
from checker import evaluate
from general import SOLVERS
from goal import Goal
from result import Run
from rules import Problem


def run_rebalancer(problem: Problem, goal: Goal, limit: float) -> Run:
    from rebalance import local_search

    layout, seconds = local_search(problem, goal, limit)
    faults, values = evaluate(problem, layout)
    if faults or values["unplaced"] or values["reserve"] or not goal.is_met(problem, layout):
        return Run("rebalancer", limit, "unknown", seconds)
    return Run("rebalancer", limit, "feasible", seconds, values["move-cost"])


def run_general(solver: str, problem: Problem, goal: Goal, limit: float) -> Run:
    (model, choices), objective = compact.build(problem, goal), goal.objective
    answer = SOLVERS[solver](model, limit, os.cpu_count() or 1)
    if answer.bound is None:
        return Run(solver, limit, "infeasible", answer.seconds)
    bound = math.ceil(max(0, answer.bound + model.offset - 1e-4)) / (10 if objective == "move-cost" else 1)
    if answer.values is None:
        return Run(solver, limit, "unknown", answer.seconds, bound=bound)
    layout = compact.decode(problem, choices, answer.values)
    faults, values = evaluate(problem, layout)
    faults += [] if goal.is_met(problem, layout) else ["misses its goal"]
    value = values[objective]
    return Run(solver, limit, "optimal" if bound >= value else "feasible", answer.seconds, value, bound, faults=faults)


def main(solver: str, path: str, written: str, seconds: str, result: str) -> None:
    problem, goal, limit = Problem(json.loads(Path(path).read_bytes())), Goal(*json.loads(written)), float(seconds)
    run = run_rebalancer(problem, goal, limit) if solver == "rebalancer" else run_general(solver, problem, goal, limit)
    Path(result).write_text(json.dumps(asdict(run)))


if __name__ == "__main__":
    main(*sys.argv[1:])
