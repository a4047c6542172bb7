#!/usr/bin/env bash
# Carries out a Quorate schedule through sfctl's connection. Make that first, with `sfctl cluster select`.
#
#   bash SCRIPT            prints the steps, and calls nothing
#   bash SCRIPT --apply    runs them; after a failure or Ctrl-C, run it again to carry on
#   bash SCRIPT --help     lists the other flags, such as --undo
#
# One start of sfctl takes longer than a hundred calls, so the program below runs in sfctl's own Python.
set -eu
python=python3
if [[ " $* " == *' --apply '* ]]; then
    python=$(sfctl --version | tr -d '\r' | sed -n "s/^Python location '\(.*\)'\$/\1/p")
    if [[ -z $python ]]; then
        echo 'error: this needs sfctl 11.2, which "pip install sfctl" installs' >&2
        exit 2
    fi
fi
PYTHONSAFEPATH=1 exec "$python" - "$@" <<'END_OF_PROGRAM'
{{ program }}

{{ data }}
main()
END_OF_PROGRAM
