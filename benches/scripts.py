"""Times both scripts on a drain of 1,000 steps, against the stand-in gateway, which builds each replica at once.

python3 benches/scripts.py target/release/quorate     (with sfctl and pwsh on the path)
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent / "tests" / "operate"
STEPS, NODES = 1000, 50


def write_problem(folder: Path, drained: int) -> None:
    nodes = [{"name": f"n{at}", "faultDomain": f"fd:/{at % 5}", "upgradeDomain": f"U{at // 5}"} for at in range(NODES)]
    for at in range(drained):
        nodes[5 * at]["state"] = "draining"
    hosts = [[5 * (at % drained), 5 * ((at + 1) % 10) + 1, 5 * ((at + 2) % 10) + 2] for at in range(STEPS)]
    partitions = [
        {"id": str(at), "replicas": [{"node": f"n{node}", "primary": node == own[at % 3]} for node in own]}
        for at, own in enumerate(hosts)
    ]
    service = {"name": "fabric:/App/Cart", "kind": "stateful", "target": 3, "partitions": partitions}
    settings = {"upgradeDomainRule": "none"}
    problem = {"version": 1, "settings": settings, "nodes": nodes, "services": [service]}
    (folder / "problem.json").write_text(json.dumps(problem))
    (folder / "settings.json").write_text(json.dumps({"page": 1000, "parameters": {"LoadBalancingEnabled": "false"}}))


def time_script(folder: Path, quorate: str, script: str) -> str:
    def run(*command: str) -> str:
        environment = os.environ | {"HOME": str(folder), "POWERSHELL_TELEMETRY_OPTOUT": "1"}
        return subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True, text=True).stdout

    run(quorate, "solve", "problem.json", "-o", "plan.json")
    waves = run(quorate, "schedule", "problem.json", "plan.json", "-o", script).splitlines()[0]
    serve = [sys.executable, str(TESTS / "gateway.py"), "problem.json", "settings.json"]
    with subprocess.Popen(serve, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as gateway:
        assert gateway.stdout
        endpoint = f"http://127.0.0.1:{gateway.stdout.readline().strip()}"
        (folder / ".sfctl").mkdir(exist_ok=True)
        (folder / ".sfctl" / "config").write_text(f"[servicefabric]\nendpoint = {endpoint}\nsecurity = none\n")
        connect = f"Import-Module '{TESTS}/ServiceFabric.psm1'; Connect-ServiceFabricCluster {endpoint}"
        started = time.monotonic()
        if script.endswith(".sh"):
            run("bash", script, "--apply")
        else:
            run("pwsh", "-NoProfile", "-Command", f"{connect}; ./{script} -Apply")
        seconds = time.monotonic() - started
        gateway.communicate()
    return f"{script:7} {waves:28} {seconds:5.1f} s"


def main() -> None:
    for drained in (10, 1):
        with tempfile.TemporaryDirectory() as folder:
            write_problem(Path(folder), drained)
            for script in ("go.sh", "go.ps1"):
                print(f"{drained:2} drained: {time_script(Path(folder), os.path.abspath(sys.argv[1]), script)}")


if __name__ == "__main__":
    main()
