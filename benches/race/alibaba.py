"""Alibaba's public cluster data as problems: the Tianchi 2018 scheduling contest, and the 2023 GPU cluster trace."""

import csv
import io
import lzma
import zipfile
from collections import Counter, defaultdict
from math import ceil
from pathlib import Path

from rules import Json, Load

SAMPLES_PER_DAY = 98
GPU_METRICS = ("MilliCpu", "MemoryMiB", "MilliGpu")


def tianchi(path: Path, windows: int, avoids: bool = False) -> Json:
    """The day is cut into `windows`, and the highest CPU and memory of each are a metric."""

    def rows(word: str) -> list[list[str]]:
        with zipfile.ZipFile(path) as archive:
            name = next(name for name in archive.namelist() if word in name)
            return list(csv.reader(io.TextIOWrapper(archive.open(name))))

    def amounts(cpu: str, memory: str, *rest: str) -> Load:
        fixed = zip(("Disk", "P", "M", "PM"), map(float, rest), strict=True)
        found = {name: ceil(value) for name, value in fixed if value}
        for name, text in (("Cpu", cpu), ("Memory", memory)):
            day = [float(value) for value in text.split("|")] * (1 if "|" in text else SAMPLES_PER_DAY)
            for window in range(windows):
                samples = day[SAMPLES_PER_DAY * window // windows : SAMPLES_PER_DAY * (window + 1) // windows]
                found[f"{name}{window}"] = ceil(1000 * max(samples) - 1e-6)
        return found

    homes: dict[str, list[str]] = defaultdict(list)
    rules: dict[str, list[Json]] = defaultdict(list)
    for _, app, machine in rows("instance_deploy"):
        homes[app].append(machine)
    for app, other, most in rows("interference") if avoids else ():
        if other in homes:
            rules[app].append({"service": other, "atMost": int(most)})
    services = [
        {
            "name": app,
            "kind": "stateless",
            "target": len(homes[app]),
            "load": amounts(*load),
            "policies": [{"kind": "multiple-per-node"}],
            "avoid": rules[app],
            "partitions": [{"id": "0", "replicas": [{"node": machine} for machine in homes[app] if machine]}],
        }
        for app, *load in rows("app_resources")
        if app in homes
    ]
    machines = rows("machine_resources")
    kinds = {f"Cores{row[1]}": row[1:] for row in machines}
    return {
        "version": 1,
        "settings": {"domainRule": "none"},
        "nodeTypes": [{"name": name, "capacities": amounts(*row)} for name, row in kinds.items()],
        "nodes": [{"name": row[0], "type": f"Cores{row[1]}"} for row in machines],
        "services": services,
    }


def gpu(nodes: Path, pods: Path) -> Json:
    """The running pods are all new, as the trace does not say where they ran."""

    def rows(path: Path) -> list[dict[str, str]]:
        with lzma.open(path, "rt") as file:
            return list(csv.DictReader(file))

    def amounts(row: dict[str, str], milli_gpu: int) -> tuple[tuple[str, int], ...]:
        return tuple(zip(GPU_METRICS, (int(row["cpu_milli"]), int(row["memory_mib"]), milli_gpu), strict=True))

    running = (pod for pod in rows(pods) if pod["pod_phase"] == "Running")
    shapes = Counter(amounts(pod, int(pod["num_gpu"]) * int(pod["gpu_milli"])) for pod in running)
    return {
        "version": 1,
        "settings": {"domainRule": "none"},
        "nodes": [{"name": row["sn"], "capacities": dict(amounts(row, 1000 * int(row["gpu"])))} for row in rows(nodes)],
        "services": [
            {"name": f"shape{index}", "kind": "stateless", "target": 1, "load": dict(shape), "partitions": count}
            for index, (shape, count) in enumerate(shapes.items())
        ],
    }
