"""calls.py SECONDS: times the Python package's calls on problem.json in the current folder."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import quorate


@contextmanager
def timed(name: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    print(f"{name} {time.perf_counter() - started:.3f} s", end="  ", file=sys.stderr)


if __name__ == "__main__":
    with timed("import_files"):
        problem = quorate.import_files(Path("problem.json"))
    with timed("solve"):
        plan = quorate.solve(problem, time_limit=float(sys.argv[1]))
    with timed("check"):
        quorate.check(problem, plan if "layout" in plan else None)
