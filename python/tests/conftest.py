import json
import random

import pytest


def make_overloaded(cost):
    """Node `a` is over its capacity. Moving `cheap` mends that at `cost`, and moving `dear` at 40."""
    shared = {"kind": "stateless", "target": 1, "load": {"Cpu": 6}}
    partitions = [{"id": "0", "replicas": [{"node": "a"}]}]
    return {
        "version": 1,
        "nodes": [{"name": name, "capacities": {"Cpu": 10}} for name in "abc"],
        "services": [
            {"name": name, "moveCost": own, "partitions": partitions, **shared}
            for name, own in [("cheap", cost), ("dear", 40)]
        ],
    }


@pytest.fixture
def problem():
    return make_overloaded(10)


@pytest.fixture
def hard_problem():
    """No solver proves the lowest peak of this one within a test's time."""
    rng = random.Random(1)
    metrics = [f"M{index}" for index in range(8)]
    loads = [{metric: rng.randrange(1000, 9000) for metric in metrics} for _ in range(240)]
    return {
        "version": 1,
        "nodes": [{"name": f"n{index}", "capacities": dict.fromkeys(metrics, 50_000)} for index in range(40)],
        "services": [
            {"name": f"s{at}", "kind": "stateless", "target": 1, "load": load} for at, load in enumerate(loads)
        ],
    }


@pytest.fixture
def fleet(tmp_path):
    folder = tmp_path / "fleet"
    folder.mkdir()
    for index in range(60):
        (folder / f"c{index:02}.json").write_text(json.dumps(make_overloaded(1 + index % 30)))
    return folder
