import re
from pathlib import Path

from distributed import Client

import quorate
import quorate.types

ROOT = Path(__file__).parents[2]


def test_every_example_in_the_manual_runs(fleet, monkeypatch):
    monkeypatch.chdir(ROOT)
    pages = [page.read_text(encoding="utf-8") for page in sorted(ROOT.glob("docs/*.md"))]
    examples = [example for page in pages for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL)]
    names = {}
    with Client(processes=False, n_workers=1, dashboard_address=None, protocol="tcp", host="127.0.0.1") as local:
        for example in examples:
            example = example.replace("tcp://scheduler:8786", local.scheduler.address)
            exec(example.replace("/shared", fleet.parent.as_posix()), names)
    assert len(examples) >= 3
    assert names["summary"]["counts"] == {"optimal": 60}


def test_every_name_in_the_manual_is_there():
    page = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    functions = re.findall(r"^\| `(\w+)\(", page, re.MULTILINE)
    assert set(functions) == {name for name in quorate.__all__ if name[0].islower()}
    for name in functions + re.findall(r"`quorate\.(\w+)`", page):
        assert hasattr(quorate, name), name
