#!/usr/bin/env bash
# HiveOS sources this, with the flight sheet in its variables, before each start.
#   CUSTOM_URL          relays, separated by spaces, commas or lines
#   CUSTOM_TEMPLATE     ADDRESS.worker, either alone, or nothing; with no address, the relay's is paid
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
    # xargs reads quotes as a shell does, but runs nothing. The file has a flag or a value a line.
    xargs --no-run-if-empty printf '%s\n' <<<"${CUSTOM_USER_CONFIG:-}" >"$CUSTOM_CONFIG_FILENAME.flags" || exit

    # A JSON string or array of strings is also TOML. A flag replaces its key.
    # The flags come as input because Ubuntu 18.04's jq 1.5 has no --rawfile.
    export CUSTOM_URL CUSTOM_TEMPLATE CUSTOM_PASS TIP5_API
    jq --raw-input --slurp --raw-output '
        . as $flags
        | def flag(name): [$flags | scan("(?:^|\n)(?:" + name + ")[=\n]([^\n]*)")][0][0];
        (env.CUSTOM_TEMPLATE // "" | gsub("^\\s+|\\s+$"; "")) as $template
        | ($template | split(".")) as $parts
        | ($template | test("^(\\.|n(olga|ech|view|symk)[mtzr]1)"; "i")) as $has_two_parts
        | {
            node: [env.CUSTOM_URL | scan("[^\\s,]+") | if test("://") then . else "http://" + . end],
            address: (if $has_two_parts then $parts[0] else "" end),
            worker: (if $has_two_parts then $parts[1:] | join(".") else $template end),
            token: (env.CUSTOM_PASS // ""),
            api: (flag("--api") // env.TIP5_API),
            "require-gpu": (flag("--device|-d") // "" | test("cpu"; "i") | not)
        } | to_entries[] | select(.value != "") | "\(.key) = \(.value | tojson)"' \
        <"$CUSTOM_CONFIG_FILENAME.flags" >"$CUSTOM_CONFIG_FILENAME"
)
