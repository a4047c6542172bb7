#!/usr/bin/env bash
# Runs the tests that need other programs: the report in Chromium, and the scripts in the real sfctl and PowerShell.
set -euo pipefail
cd "$(dirname "$0")/.."
tools="${XDG_CACHE_HOME:-$HOME/.cache}/quorate"
export PATH="$PATH:$tools/sfctl/bin:$tools/powershell/bin"

if ! command -v "${CHROMIUM:-chromium}" >/dev/null; then
    as_root=()
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium
fi

if ! command -v sfctl >/dev/null; then
    python3 -m venv "$tools/sfctl"
    "$tools/sfctl/bin/pip" install --quiet 'sfctl==11.2.1'
fi

skipped=()
if ! command -v pwsh >/dev/null; then
    if command -v micromamba >/dev/null; then
        micromamba create --yes --quiet --prefix "$tools/powershell" --channel conda-forge powershell
    else
        echo "browser.sh: the PowerShell script is not tested, as there is neither pwsh nor micromamba" >&2
        skipped=(--skip powershell)
    fi
fi

cargo test --test operate -- --ignored "${skipped[@]}"
