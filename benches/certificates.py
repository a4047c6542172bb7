"""Solves each problem with a certificate, verifies it, and prints a Markdown table of bounds and times."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Result:
    """One problem's last objective, and what solving and verifying took."""

    value: float
    claimed: float
    confirmed: float
    is_optimal: bool
    is_certified: bool
    solving: float
    verifying: float
    megabytes: float

    @property
    def loss(self) -> float:
        """The share of the claimed bound that is not confirmed."""
        return 1 - self.confirmed / self.claimed if self.claimed else 0.0


def run(*command: str | Path) -> tuple[float, bytes]:
    """Runs a command that may answer yes or no, and returns its seconds and its output."""
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode not in (0, 1, 3):
        raise SystemExit(done.stderr.decode())
    return time.perf_counter() - started, done.stdout


def measure(binary: Path, problem: Path, flags: list[str], folder: Path) -> Result | None:
    """Returns None if the run finds no layout."""
    plan, certificate = folder / "plan.json", folder / "certificate.json"
    solving, _ = run(binary, "solve", problem, "-o", plan, "--certificate", certificate, *flags)
    verifying, output = run(binary, "verify", problem, plan, certificate, "--json")
    verification = json.loads(output)
    if verification["verdict"] == "rejected":
        raise SystemExit(f"{problem}: {verification['reasons']}")
    if not verification["objectives"]:
        return None
    last = verification["objectives"][-1]
    return Result(
        value=last["value"],
        claimed=last["bound"],
        confirmed=last["confirmed"],
        is_optimal=all(each["bound"] == each["value"] for each in verification["objectives"]),
        is_certified=verification["optimal"],
        solving=solving,
        verifying=verifying,
        megabytes=certificate.stat().st_size / 1e6,
    )


def main() -> None:
    """Reads the arguments and prints the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="+", type=Path)
    parser.add_argument("--binary", type=Path, default=Path("target/release/quorate"))
    parser.add_argument("--time-limit", default="3")
    parser.add_argument("--minimize", default="move-cost")
    args = parser.parse_args()
    flags = ["--time-limit", args.time_limit, "--minimize", args.minimize]
    print("| Problem | Value | Claimed | Confirmed | Solve, s | Verify, s | MB |\n|---|---|---|---|---|---|---|")
    results = []
    for problem in args.problems:
        with tempfile.TemporaryDirectory() as folder:
            result = measure(args.binary, problem, flags, Path(folder))
        if result is None:
            print(f"| {problem.stem} | no layout | | | | | |", flush=True)
            continue
        results.append(result)
        bounds = f"{result.value} | {result.claimed} | {result.confirmed}"
        costs = f"{result.solving:.3f} | {result.verifying:.3f} | {result.megabytes:.2f}"
        print(f"| {problem.stem} | {bounds} | {costs} |", flush=True)
    if results:
        losses = [result.loss for result in results]
        ratios = [result.verifying / result.solving for result in results]
        certified, optimal = sum(each.is_certified for each in results), sum(each.is_optimal for each in results)
        print(f"\nOptima certified in full: {certified} of {optimal}")
        print(f"Bound not confirmed: median {statistics.median(losses):.2%}, worst {max(losses):.2%}")
        print(f"Verifying over solving: median {statistics.median(ratios):.2f}, worst {max(ratios):.2f}")


if __name__ == "__main__":
    main()
