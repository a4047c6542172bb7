#!/usr/bin/env bash
# The library compiles with each feature alone, and builds nothing that only another feature needs.
set -euo pipefail
cd "$(dirname "$0")/.."

cli='anstream|clap.*|ctrlc|indicatif|wild'
capture='native-tls|openssl.*|ureq'
research='csv'

# Fails if `cargo tree`, with the arguments after the first, shows a crate that the first matches.
lacks() {
    local tree
    tree=$(cargo tree --edges normal,build --prefix none "${@:2}")
    if grep -E "^($1) v" <<<"$tree" | sort -u >&2; then
        echo "features.sh: the crates above must not be built with ${*:2}" >&2
        return 1
    fi
}

lacks "$cli|mimalloc|$capture|$research" -p quorate --no-default-features
lacks "$cli|mimalloc|$research" -p quorate --no-default-features --features capture
lacks "$cli|$capture" -p quorate-python
lacks 'quorate-solver|highs.*|varisat|cmake' -p quorate-proof

for features in '' capture research; do
    cargo clippy --quiet --lib -p quorate --no-default-features --features "$features" -- -D warnings
done
