"""Runs the ROADEF/EURO 2012 task itself on the instances in a folder, and prints a table in Markdown.

Each solution file is judged by the challenge's rules and cost, written apart from Quorate. The score is the
challenge's: our cost less the winner's, as a percentage of the initial cost, summed over the instances.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from roadef import Numbers, read_plain

# The winner's cost after 300 s (Gavranović and Buljubašić), and the better of the bounds that Jaśkowski, Szubert and
# Gawron, and Masson and others, have published.
PUBLISHED = {
    "a1_1": (44_306_501, 44_306_501),
    "a1_2": (777_912_030, 777_531_000),
    "a1_3": (583_006_422, 583_005_700),
    "a1_4": (262_125_116, 242_406_000),
    "a1_5": (727_578_310, 727_578_290),
    "a2_1": (329, 126),
    "a2_2": (746_097_632, 537_253_000),
    "a2_3": (1_210_644_572, 1_031_400_000),
    "a2_4": (1_680_615_349, 1_680_230_000),
    "a2_5": (318_358_949, 307_403_000),
    "b_1": (3_353_533_859, 3_290_754_940),
    "b_2": (1_015_569_276, 1_015_153_860),
    "b_3": (157_091_678, 156_631_070),
    "b_4": (4_677_962_661, 4_677_767_120),
    "b_5": (924_769_283, 922_858_550),
    "b_6": (9_525_888_445, 9_525_841_820),
    "b_8": (1_214_470_739, 1_214_153_440),
    "b_9": (15_885_647_774, 15_885_369_400),
}


class Instance:
    def __init__(self, model: Path, assignment: Path):
        numbers = Numbers(model)
        one, take = numbers.one, numbers.take
        self.resources = [take(2) for _ in range(one())]  # transience, weight
        width, count = len(self.resources), one()
        # Each has its neighbourhood, location, capacity, safety capacity, and the cost of moving to each machine.
        self.machines = [(one(), one(), take(width), take(width), take(count)) for _ in range(count)]
        self.services = [(one(), take(one())) for _ in range(one())]  # least locations, dependencies
        self.processes = [(one(), take(width), one()) for _ in range(one())]  # service, load, move cost
        self.balances = [take(4) for _ in range(one())]  # two resources, target, weight
        self.weights = take(3)
        self.homes = Numbers(assignment).take(len(self.processes))

    def cost(self, places: list[int]) -> int:
        """Raises ValueError for an assignment that breaks a rule."""
        used, left = ([[0] * len(self.resources) for _ in self.machines] for _ in range(2))
        hosts: dict[int, list[int]] = defaultdict(list)
        moved: Counter[int] = Counter()
        process_cost = machine_cost = 0
        for (service, load, cost), home, place in zip(self.processes, self.homes, places, strict=True):
            hosts[service].append(place)
            moved[service] += home != place
            process_cost += cost * (home != place)
            machine_cost += self.machines[home][4][place]
            for r, amount in enumerate(load):
                used[place][r] += amount
                left[home][r] += amount * (home != place) * self.resources[r][0]
        self.check_services(hosts)
        parts = zip(self.weights, (process_cost, max(moved.values()), machine_cost), strict=True)
        return sum(weight * part for weight, part in parts) + sum(map(self.load_cost, range(len(used)), used, left))

    def check_services(self, hosts: dict[int, list[int]]) -> None:
        areas = {service: {self.machines[m][0] for m in own} for service, own in hosts.items()}
        for service, own in hosts.items():
            spread, needs = self.services[service]
            is_spread = len(set(own)) == len(own) and len({self.machines[m][1] for m in own}) >= spread
            if not is_spread or any(areas[service] - areas[need] for need in needs):
                raise ValueError(f"service {service} breaks its conflict, spread or dependency rule")

    def load_cost(self, machine: int, used: list[int], left: list[int]) -> int:
        _, _, capacity, safety, _ = self.machines[machine]
        free = [own - amount for own, amount in zip(capacity, used, strict=True)]
        if any(room < transient for room, transient in zip(free, left, strict=True)):
            raise ValueError(f"machine {machine} is over capacity")
        above = sum(weight * max(0, used[r] - safety[r]) for r, (_, weight) in enumerate(self.resources))
        return above + sum(weight * max(0, target * free[a] - free[b]) for a, b, target, weight in self.balances)


def run(binary: str, model: Path, seconds: float) -> tuple[int, int, int]:
    """Returns the initial cost, the checked cost and the claimed bound."""
    assignment = model.with_name(model.name.replace("model_", "assignment_", 1))
    with tempfile.TemporaryDirectory() as folder:
        *files, solution, plan = (
            Path(folder) / name for name in ("model_x.txt", "assignment_x.txt", "solution", "plan")
        )
        for copy, file in zip(files, (model, assignment), strict=True):
            copy.write_bytes(read_plain(file))
        command = [binary, "solve", *files, "--time-limit", seconds, "--solution", solution, "-o", plan]
        subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, check=True)
        instance = Instance(model, assignment)
        cost = instance.cost(list(map(int, solution.read_bytes().split())))
        claim = next(own for own in json.loads(plan.read_bytes())["objectives"] if own["name"] == "cost")
    if claim["value"] != cost or claim["bound"] > cost:
        raise ValueError(f"{model}: the cost is {cost}, and the plan says {claim}")
    return instance.cost(instance.homes), cost, math.ceil(claim["bound"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "folder", type=Path, help="with model_X.txt and assignment_X.txt, which may be compressed by xz"
    )
    parser.add_argument("--only", default="", metavar="TEXT", help="run only the instances whose names hold this")
    parser.add_argument("--seconds", type=float, default=30, help="default: %(default)s")
    parser.add_argument("--binary", default="target/release/quorate", help="default: %(default)s")
    args, score = parser.parse_args(), 0.0
    print(f"| Instance | Quorate | The winner | Score | Quorate's bound | Published bound |\n{'| --- ' * 6}|")
    for name, (winner, published) in PUBLISHED.items():
        model = min(args.folder.glob(f"model_{name}.txt*"), default=None)
        if model and args.only in name:
            initial, cost, bound = run(args.binary, model, args.seconds)
            if bound > winner:
                sys.exit(f"{name}: the bound {bound} is above a known layout")
            score += (own := 100 * (cost - winner) / initial)
            print(f"| {name} | {cost:,} | {winner:,} | {own:+.2f} | {bound:,} | {published:,} |", flush=True)
    print(f"\nThe score is {score:+.2f}.")


if __name__ == "__main__":
    main()
