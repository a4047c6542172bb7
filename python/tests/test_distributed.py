"""A real scheduler and two worker processes, on loopback."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import pytest
from distributed import Client, WorkerPlugin

import quorate
import quorate.distributed


@pytest.fixture
def cluster(tmp_path):
    """The client, and the workers' processes by name."""
    shared = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    shared += ["--scheduler-file", str(tmp_path / "scheduler.json")]
    processes = {}

    def start(name, role, *arguments):
        processes[name] = subprocess.Popen([sys.executable, "-m", "dask", role, *shared, *arguments], cwd=tmp_path)

    try:
        start("scheduler", "scheduler", "--port", "0")
        for name in ("first", "second"):
            start(name, "worker", "--name", name, "--nthreads", "1", "--no-nanny", "--local-directory", name)
        with Client(scheduler_file=str(tmp_path / "scheduler.json"), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes
    finally:
        for process in processes.values():
            process.kill()
            process.wait()


def find_busy_worker(client):
    """Waits for a worker to be in one job for a second, and returns its name."""

    def look():
        seen = client.run(lambda dask_worker: [(dask_worker.name, task.key) for task in dask_worker.state.executing])
        return {pair for pairs in seen.values() for pair in pairs}

    for _ in range(120):
        before = look()
        time.sleep(1)
        for name, _ in before & look():
            return name
    pytest.fail("no worker took the slow job")


def read_layouts(folder):
    return {path.name: json.loads(path.read_text()).get("layout") for path in (folder / "plans").glob("c??.json")}


def test_a_killed_worker_loses_and_duplicates_nothing(cluster, fleet, hard_problem, tmp_path):
    client, processes = cluster
    (fleet / "c30-slow.json").write_text(json.dumps(hard_problem))
    (fleet / "c40-bad.json").write_text("{")
    output, options = tmp_path / "out", {"minimize": "peak,move-cost", "time_limit": 4}

    with ThreadPoolExecutor() as pool:
        running = pool.submit(quorate.distributed.batch, fleet, output, client=client, **options)
        processes[find_busy_worker(client)].kill()
        finished = {path: path.stat().st_mtime_ns for path in (output / "plans").iterdir()}
        summary = running.result(timeout=120)

    assert finished and output / "plans" / "c30-slow.json" not in finished
    assert all(path.stat().st_mtime_ns == written for path, written in finished.items())
    assert [job["name"] for job in summary["jobs"]] == [path.stem for path in sorted(fleet.iterdir())]
    assert (summary["counts"]["optimal"], summary["counts"]["failed"]) == (60, 1)
    assert len(list((output / "plans").iterdir())) == 61 and not list((output / ".partial").iterdir())

    # Each way to run goes on from the other's folder, and both give the same layouts.
    for again in (quorate.batch(fleet, output, **options), quorate.distributed.batch(fleet, output, **options)):
        assert [job["name"] for job in again["jobs"] if not job["reused"]] == ["c40-bad"]
    quorate.batch(sorted(fleet.glob("c??.json")), tmp_path / "local", threads=1, **options)
    assert read_layouts(output) == read_layouts(tmp_path / "local")


def test_a_job_that_kills_its_worker_fails_without_its_neighbour(problem, tmp_path):
    class Saboteur(WorkerPlugin):
        """Makes the job `killer` end its worker while the job beside it is under way."""

        def setup(self, worker):
            run_job = quorate._native.run_job

            def run_or_die(job):
                is_killer = json.loads(job)[0]["name"] == "killer"
                time.sleep(0.5 if is_killer else 2)
                return os._exit(1) if is_killer else run_job(job)

            quorate._native.run_job = run_or_die

    inputs = [tmp_path / f"{name}.json" for name in ("bystander", "killer")]
    for path in inputs:
        path.write_text(json.dumps(problem))
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path)}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        Client(n_workers=1, threads_per_worker=2, **local) as client,
    ):
        client.register_plugin(Saboteur())
        summary = quorate.distributed.batch(inputs, tmp_path / "out", client=client)
    assert [(job["name"], job["status"]) for job in summary["jobs"]] == [("bystander", "optimal"), ("killer", "failed")]
