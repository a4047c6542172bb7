#!/usr/bin/env python3
"""Times `quorate batch` on many small problems, and the Python package against the command line.

python3 benches/fleet.py batch target/release/quorate
python3 benches/fleet.py python target/release/quorate    # with a release build of the package installed
"""

import argparse
import gc
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path


def generate(binary: str, path: Path, nodes: int, partitions: int, seed: int) -> None:
    sizes = ["--nodes", str(nodes), "--partitions", str(partitions), "--seed", str(seed)]
    path.write_bytes(subprocess.check_output([binary, "generate", "routine", *sizes]))


def measure(*command: str | Path) -> tuple[float, float]:
    """The command's seconds, and its peak memory in MiB. The latter needs Linux."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1, 3):
        sys.exit(f"failed: {command}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def time_batch(binary: str, folder: Path, jobs: int, limit: str) -> None:
    for seed in range(jobs):
        part = folder / "all" / ("tenth" if seed % 10 == 0 else "rest")
        part.mkdir(parents=True, exist_ok=True)
        generate(binary, part / f"{seed}.json", 15, 60, seed)
    output = folder / "out"
    for label, inputs, threads in [
        ("a tenth", "all/tenth", 2),
        ("all", "all", 1),
        ("all", "all", 2),
        ("again", "all", 2),
    ]:
        if label != "again":
            shutil.rmtree(output, ignore_errors=True)
        flags = ["--threads", str(threads), "--time-limit", limit]
        seconds, memory = measure(binary, "batch", folder / inputs, "-o", output, *flags)
        counts = json.loads((output / "summary.json").read_text())["counts"]
        print(f"{label}, threads {threads}: {seconds:.2f} s, {memory:.0f} MiB, {counts}", flush=True)


def take_median(work: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(work, setup=gc.enable, number=1, repeat=3))


def time_python(binary: str, folder: Path, limit: str) -> None:
    import quorate

    path, plan_path = folder / "large.json", folder / "plan.json"
    generate(binary, path, 1000, 30_000, 1)
    solving = take_median(lambda: measure(binary, "solve", path, "--time-limit", limit, "-o", plan_path))
    checking = take_median(lambda: measure(binary, "check", path, plan_path))
    print(f"command line: solve {solving:.2f} s, check {checking:.2f} s", flush=True)
    plan = json.loads(plan_path.read_text())
    forms: dict[str, quorate.types.Sources] = {
        "path": path,
        "dict": quorate.import_files(path),
        "load": quorate.load(path),
    }
    for label, problem in forms.items():
        solving = take_median(partial(quorate.solve, problem, time_limit=float(limit)))
        checking = take_median(partial(quorate.check, problem, plan))
        print(f"Python, {label}: solve {solving:.2f} s, check {checking:.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=["batch", "python"])
    parser.add_argument("binary")
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--time-limit", default="60")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.benchmark == "batch":
            time_batch(arguments.binary, Path(folder), arguments.jobs, arguments.time_limit)
        else:
            time_python(arguments.binary, Path(folder), arguments.time_limit)


if __name__ == "__main__":
    main()
