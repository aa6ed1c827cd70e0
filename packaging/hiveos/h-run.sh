#!/usr/bin/env bash
# HiveOS runs this in a screen session, and stops it with Ctrl-C.
set -euo pipefail
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck source=packaging/hiveos/h-manifest.conf
. "$here/h-manifest.conf"
mkdir -p "$(dirname "$CUSTOM_LOG_BASENAME")"
mapfile -t flags <"$CUSTOM_CONFIG_FILENAME.flags"
log() {
    exec tee --ignore-interrupts --append "$CUSTOM_LOG_BASENAME.log"
}
# The miner replaces this shell so that signals reach it, and tee outlives it to log the summary.
exec "$here/tip5-gpu" mine --config "$CUSTOM_CONFIG_FILENAME" "${flags[@]}" \
    2> >(log >&2) > >(log)
