#!/usr/bin/env bash
# The HiveOS agent sources this, and reads `khs` and `stats`. They are 0 and null with no miner.
# shellcheck disable=SC2034

# shellcheck source=packaging/hiveos/h-manifest.conf
. "$(dirname "${BASH_SOURCE[0]}")/h-manifest.conf"
tip5_api=$(sed -n 's/^api = "\(.*\)"$/\1/p' "$CUSTOM_CONFIG_FILENAME")
[[ $tip5_api == *:* ]] || tip5_api=127.0.0.1:$tip5_api
stats=$(curl --silent --fail --noproxy '*' --max-time 3 "http://$tip5_api/status" |
    jq -c --arg version "$CUSTOM_VERSION" '
        def hex: ascii_downcase | explode
            | reduce .[] as $digit (0; . * 16 + $digit - (if $digit > 96 then 87 else 48 end));
        # A card that waits for a puzzle gives its rate when it works, or with none yet 1 kH/s.
        # At 0 the watchdog would reboot the rig, which brings no puzzle.
        def rate($busy): if .state == "waiting" then [.rates.average / $busy, 1000] | max else .rates.last_10s end;
        ([1 - .idle_share, 0.001] | max) as $busy | {
            hs: [.devices[] | rate($busy) / 1000],
            hs_units: "khs",
            temp: [.devices[] | .celsius // 0],
            fan: [.devices[] | .fan_percent // 0],
            bus_numbers: [.devices[].pci_bus_id | if . then split(":")[1] | hex else null end],
            uptime: (.uptime_seconds | floor),
            ar: [.blocks.accepted, .blocks.rejected + .blocks.stale + .blocks.orphaned],
            ver: $version,
            algo: "tip5"
        }') || true
stats=${stats:-null}
khs=$(jq '.hs // [] | add // 0' <<<"$stats")
