#!/usr/bin/env bash
# HiveOS sources this, with the flight sheet in its variables, before each start.
#   CUSTOM_URL          relays, separated by spaces, commas or lines
#   CUSTOM_TEMPLATE     the address, or nothing to accept the relay's; a ".worker" ending is dropped
#   CUSTOM_PASS         the relay's token, if it has one
#   CUSTOM_USER_CONFIG  more flags for `tip5-gpu mine`; it needs a real GPU unless they name the CPU
(
    # shellcheck source=packaging/hiveos/h-manifest.conf
    . "$(dirname "${BASH_SOURCE[0]}")/h-manifest.conf"
    if [[ ${CUSTOM_URL:-} != *[![:space:]]* ]]; then
        echo "tip5-gpu: set the flight sheet's pool URL to the relay, as http://HOST:PORT" >&2
        exit 1
    fi
    umask 077
    # A JSON string or array of strings is also TOML.
    export CUSTOM_URL CUSTOM_TEMPLATE CUSTOM_PASS CUSTOM_USER_CONFIG
    jq -nr '{
        node: [env.CUSTOM_URL | scan("[^\\s,]+") | if test("://") then . else "http://" + . end],
        address: (env.CUSTOM_TEMPLATE // "" | split(".")[0] // ""),
        token: (env.CUSTOM_PASS // ""),
        "require-gpu": (env.CUSTOM_USER_CONFIG // "" | test("--device[ =]+\\S*cpu"; "i") | not)
    } | to_entries[] | select(.value != "") | "\(.key) = \(.value | tojson)"' \
        >"$CUSTOM_CONFIG_FILENAME"
    printf '%s\n' "${CUSTOM_USER_CONFIG:-}" >"$CUSTOM_CONFIG_FILENAME.flags"
)
