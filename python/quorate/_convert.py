"""Between Python's values and the JSON that the native module takes and gives."""

import gc
import json
import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ._native import Problem
from .types import Path, Source, Sources


class InputWarning(UserWarning):
    """Something in the input was assumed, left out or found doubtful."""


def _to_builtin(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} has no JSON form")


@contextmanager
def _without_collecting() -> Iterator[None]:
    """JSON has no cycles, and looking for them doubles the time that a large plan takes to convert."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


def dump(value: Any) -> str:
    with _without_collecting():
        return json.dumps(value, default=_to_builtin, allow_nan=False, check_circular=False, separators=(",", ":"))


def to_input(source: Source) -> bytes | str:
    return dump(source).encode() if isinstance(source, Mapping) else os.fspath(source)


def to_inputs(sources: Sources) -> list[bytes | str] | Problem:
    if isinstance(sources, Problem):
        return sources
    return [to_input(sources)] if isinstance(sources, str | os.PathLike | Mapping) else list(map(to_input, sources))


def to_list(values: str | int | Sequence[str]) -> list[str]:
    return [str(values)] if isinstance(values, str | int) else list(values)


def to_settings(minimize: str | Sequence[str] = (), tolerate: str | Sequence[str] = (), **flags: object) -> str:
    """Each keyword is a field of the library's `Settings`, which spells it in camel case."""
    fields = {re.sub("_(.)", lambda match: match[1].upper(), name): value for name, value in flags.items()}
    return dump({"minimize": to_list(minimize), "tolerate": to_list(tolerate), **fields})


def to_request(
    inputs: Path | Sequence[Path],
    output: Path,
    list_file: Path | None,
    scenarios: Path | None,
    warm_start: Path | None,
    best_effort: bool,
    shard: str | None,
    memory: int | None = None,
) -> str:
    """Paths are made absolute, since a worker may have another working directory."""
    paths = {"output": output, "list": list_file, "scenarios": scenarios, "warmStart": warm_start}
    given = {key: os.path.abspath(path) for key, path in paths.items() if path is not None}
    listed = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    terms = {"bestEffort": best_effort, "shard": shard, "memory": memory}
    return dump({"inputs": [os.path.abspath(path) for path in listed], **given, **terms})


def warn(doubts: list[str], depth: int) -> None:
    """The warnings point at the user's call, `depth` frames above the caller."""
    for doubt in doubts:
        warnings.warn(doubt, InputWarning, stacklevel=2 + depth)


def from_reply(reply: tuple[str, list[str]]) -> Any:
    text, doubts = reply
    warn(doubts, depth=2)
    with _without_collecting():
        return json.loads(text)
