"""The suites, and the problem files for them."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import roadef

GENERAL = ("cp-sat", "highs", "scip")
PEERS = (*GENERAL, "rebalancer")
REPAIRS = ("routine", "flat", "count", "spike", "outage", "grow", "tight", "ragged")
OBJECTIVES = {
    "balance": "peak",
    "pack": "nodes",
    "uncapped": "imbalance",
    "overfull": "unplaced",
    "buffered": "reserve",
}
DERIVED = {"infeasible": "tight", "buffered": "spike"}


@dataclass(frozen=True)
class Suite:
    names: list[str]  # FAMILY-NODES-PARTITIONS
    limits: tuple[float, ...]  # Quorate runs once with each
    peers: tuple[str, ...]


def name_all(size: str, *families: str) -> list[str]:
    return [f"{family}-{size}" for family in families]


VARIED = ("empty", "policies", "overfull", "buffered", "uncapped", "infeasible")
SUITES = {
    "proof": Suite([*name_all("15-60", *REPAIRS), *name_all("30-200", *REPAIRS[:3]), "routine-60-600"], (30,), GENERAL),
    "mid": Suite(name_all("60-600", *REPAIRS[1:], "balance", "pack"), (3, 30), PEERS),
    "large": Suite(name_all("1000-30000", *REPAIRS, "balance", "pack"), (10,), ("rebalancer",)),
    "huge": Suite(name_all("3000-300000", "routine", "flat", "spike"), (60,), ()),
    "varied": Suite(name_all("15-60", *VARIED) + name_all("60-600", *VARIED), (10,), GENERAL),
    "varied-large": Suite(name_all("1000-30000", *VARIED), (10,), ()),
    "files": Suite([], (10,), PEERS),
}


@dataclass(frozen=True)
class Instance:
    path: Path
    objective: str


def generate(binary: str, name: str, seed: int, folder: Path) -> Instance:
    """`infeasible` has a tenth less capacity than its replicas were given, and `buffered` a quarter as its buffer."""
    family, nodes, partitions = name.split("-")
    path = folder / f"{name}-{seed}.json"
    size = ["--nodes", nodes, "--partitions", partitions, "--seed", str(seed)]
    subprocess.run([binary, "generate", DERIVED.get(family, family), *size, "-o", path], check=True)
    if family in DERIVED:
        problem = json.loads(path.read_bytes())
        types = problem["nodeTypes"]
        if family == "buffered":
            problem["metrics"] = [{"name": metric, "buffer": 0.25} for metric in types[0]["capacities"]]
        for node_type in types if family == "infeasible" else []:
            node_type["capacities"] = {metric: amount * 9 // 10 for metric, amount in node_type["capacities"].items()}
        path.write_text(json.dumps(problem))
    return Instance(path, OBJECTIVES.get(family, "move-cost"))


def find_files(paths: list[Path]) -> list[Path]:
    """The files named, and the instances in the folders named."""
    patterns = ("*.json", "*.vbp", "model_*.txt", "model_*.txt.xz")
    return [
        file
        for path in paths
        for file in (sorted(found for pattern in patterns for found in path.glob(pattern)) if path.is_dir() else [path])
    ]


def name_file(file: Path) -> str:
    return f"roadef-{file.name.removeprefix('model_').split('.')[0]}" if file.name.startswith("model_") else file.stem


def convert(binary: str, file: Path, objective: str, folder: Path) -> Instance:
    """`objective` is for problem files; the other kinds have their own."""
    path = folder / f"{name_file(file)}.json"
    if file.name.startswith("model_"):
        assignment = file.with_name(file.name.replace("model_", "assignment_", 1))
        path.write_text(json.dumps(roadef.convert(file, assignment), separators=(",", ":")))
        return Instance(path, "move-cost")
    subprocess.run([binary, "import", file, "-o", path], check=True)
    return Instance(path, "nodes" if file.suffix == ".vbp" else objective)
