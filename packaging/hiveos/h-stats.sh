#!/usr/bin/env bash
# The HiveOS agent sources this, and reads `khs` and `stats`. They are 0 and null with no miner.
# shellcheck disable=SC2034

# shellcheck source=packaging/hiveos/h-manifest.conf
. "$(dirname "${BASH_SOURCE[0]}")/h-manifest.conf"
stats=$(curl --silent --fail --noproxy '*' --max-time 3 "http://$TIP5_API/status" |
    jq -c --arg version "$CUSTOM_VERSION" '
        def hex: ascii_downcase | explode
            | reduce .[] as $digit (0; . * 16 + $digit - (if $digit > 96 then 87 else 48 end));
        {
            hs: [.devices[].rates.last_10s / 1000],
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
