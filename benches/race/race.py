"""Races Quorate against its peers, and writes SUITE.md, SUITE.json, the problems and Quorate's plans.

Example: python benches/race/race.py proof --seed 2
"""

import argparse
import json
import os
import platform
import shutil
import sys
from collections.abc import Iterator
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import instances
import table
from instances import PEERS, SUITES, Instance
from runs import Race

PACKAGES = {"cp-sat": "ortools", "highs": "highspy", "scip": "pyscipopt", "rebalancer": "rebalancer"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("suite", choices=SUITES, help="sets the instances, limits and peers; `files` has no instances of its own")
    add("files", nargs="*", type=Path, help="more instances: problem, .vbp or ROADEF model_* files, or folders of them")
    add("--only", default="", metavar="TEXT", help="run only the instances whose names hold this")
    add("--seed", type=int, default=1, help="of the generated instances")
    add(
        "--minimize", default="move-cost", choices=("move-cost", "peak", "nodes", "imbalance"), help="for problem files"
    )
    add("--limits", type=float, nargs="+", metavar="SECONDS", help="Quorate's time limits, instead of the suite's")
    add("--peers", nargs="*", choices=PEERS, help="instead of the suite's; name none to run Quorate alone")
    add("--peer-limit", type=float, default=30, metavar="SECONDS", help="default: %(default)s")
    add("--binary", default="target/release/quorate", help="default: %(default)s")
    add("-o", "--output", type=Path, default=Path("target/race"), metavar="FOLDER", help="default: %(default)s")
    args = parser.parse_args()
    for program, remedy in ((args.binary, "run `cargo build --release`"), ("time", "install GNU time")):
        if not shutil.which(program):
            parser.error(f"{program} is missing: {remedy}")
    return args


def make_instances(args: argparse.Namespace, folder: Path) -> Iterator[Instance]:
    for name in SUITES[args.suite].names:
        if args.only in name:
            yield instances.generate(args.binary, name, args.seed, folder)
    for file in instances.find_files(args.files):
        if args.only in instances.name_file(file):
            yield instances.convert(args.binary, file, args.minimize, folder)


def main() -> int:
    args = parse_arguments()
    suite, problems, plans = SUITES[args.suite], args.output / "problems", args.output / "plans"
    peers = list(suite.peers if args.peers is None else args.peers)
    try:
        versions = {peer: version(PACKAGES[peer]) for peer in peers}
    except ImportError as error:
        sys.exit(f"{error}: install benches/race/requirements.txt, or choose --peers")
    for folder in (problems, plans):
        folder.mkdir(parents=True, exist_ok=True)
    race = Race(args.binary, sorted(args.limits or suite.limits), peers, args.peer_limit, plans)
    setting = {"arguments": sys.argv[1:], "platform": platform.platform(), "cores": os.cpu_count(), "peers": versions}
    rows = []
    for instance in make_instances(args, problems):
        rows.append(row := race.run(instance))
        print(
            row.instance,
            *(f"{table.label(r)}: {table.describe(r)}" for r in row.ours + row.peers),
            sep="\n  ",
            file=sys.stderr,
        )
        # Written after each instance, so that a race that is cut short keeps its results.
        (args.output / f"{args.suite}.json").write_text(
            json.dumps(setting | {"rows": list(map(asdict, rows))}, indent=1)
        )
        (args.output / f"{args.suite}.md").write_text(table.render(rows), encoding="utf-8")
    if not rows:
        sys.exit("no instance matches")
    print(table.render(rows), end="")
    return any(run.faults for row in rows for run in row.ours + row.peers)


if __name__ == "__main__":
    sys.exit(main())
