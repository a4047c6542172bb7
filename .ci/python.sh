#!/usr/bin/env bash
# Lints all Python, builds the wheel, and tests it in a clean environment outside the checkout.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PYTHONDONTWRITEBYTECODE=1

# PyO3 is compiled again whenever the interpreter's path changes, so the tools keep one place.
tools="${XDG_CACHE_HOME:-$HOME/.cache}/quorate/python-tools"
[[ -x "$tools/bin/pip" ]] || python3 -m venv "$tools"
"$tools/bin/pip" install --quiet --no-compile 'maturin~=1.17' 'ruff~=0.17.8' 'mypy~=2.5' 'dask[distributed]'

"$tools/bin/ruff" check --no-cache --config python/pyproject.toml .
"$tools/bin/ruff" format --no-cache --config python/pyproject.toml --check python examples benches operate tests
"$tools/bin/mypy" --config-file python/pyproject.toml --cache-dir "$tools/mypy" python/quorate examples benches/*.py operate/templates
"$tools/bin/mypy" --config-file benches/race/pyproject.toml --cache-dir "$tools/mypy" benches/race

"$tools/bin/maturin" build --manifest-path python/Cargo.toml --profile dev --interpreter "$tools/bin/python" --out "$work"
wheel=$(echo "$work"/quorate-*.whl)

cd "$work"
python3 -m venv clean
clean/bin/pip install --quiet --no-index "$wheel"
clean/bin/python -c 'import sys, quorate; assert quorate.solve(sys.argv[1])["status"] == "optimal"' \
    "$root/datasets/examples/shop.json"
clean/bin/pip install --quiet --no-compile "${wheel}[distributed]" pytest
clean/bin/pytest --quiet -p no:cacheprovider "$root/python/tests"
