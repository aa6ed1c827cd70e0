#!/usr/bin/env bash
# What scripts/check-archives does inside the old system, in a folder that holds the two archives.
# usage: use-archives.sh NODE
set -euo pipefail
node=$1
export HOME=$PWD
trap 'jobs -p | xargs --no-run-if-empty kill' EXIT
step() { printf '\n== %s\n' "$*"; }

step "$(sed -n 's/^PRETTY_NAME=//p' /etc/os-release), $(getconf GNU_LIBC_VERSION), $(jq --version 2>&1)"
mkdir linux hive
tar -xzf tip5-gpu-x86_64-*.tar.gz -C linux --strip-components 1
tar -xzf tip5-gpu-[0-9]*.tar.gz -C hive
linux/tip5-gpu --version
linux/tip5-prover --version
ls linux/man/man1/tip5-{gpu-mine,prover-serve}.1
bash -e linux/completions/tip5-gpu.bash
bash -e linux/completions/tip5-prover.bash

step "The demo"
linux/tip5-gpu mine --demo --blocks 2

step "A proof of the program that only halts"
# That program is one word, zero, and its digest is that word's hash.
digest=$(echo 0 | linux/tip5-gpu hash)
jq --null-input --arg digest "$digest" '{
    program: {
        instructions: ["Halt"],
        address_to_label: {},
        debug_information: {breakpoints: [false], type_hints: {}, assertion_context: {}}
    },
    claim: {program_digest: $digest, version: 8, input: [], output: []},
    non_determinism: {individual_tokens: [], digests: [], ram: {}}
}' | linux/tip5-prover >proof
# A proof is a count, and then that many words. The prover has verified it.
words=$(od --address-radix n --format u8 --read-bytes 8 proof)
((words > 0 && $(stat --format %s proof) == 8 * (words + 1)))

step "HiveOS's scripts, mining through a relay"
token=a-token-of-this-check
cookie=$(find . -name .cookie)
linux/tip5-gpu relay --node "$node" --cookie "$cookie" --listen 127.0.0.1:9797 --token $token >relay.log 2>&1 &
export CUSTOM_LOG_BASENAME=$PWD/log/tip5-gpu
CUSTOM_URL=127.0.0.1:9797 CUSTOM_TEMPLATE=old-rig CUSTOM_PASS=$token \
    CUSTOM_USER_CONFIG='--device cpu --intensity 20' bash hive/tip5-gpu/h-config.sh
hive/tip5-gpu/h-run.sh &
miner=$!
# A rig that waits for work reports 1 kH/s, and one that mines reports more.
is_mining=false
for _ in {1..60}; do
    sleep 1
    # shellcheck source=packaging/hiveos/h-stats.sh
    source hive/tip5-gpu/h-stats.sh
    is_mining=$(jq '. > 1' <<<"$khs")
    [[ $is_mining == true ]] && break
done
echo "khs $khs, stats $stats"
[[ $is_mining == true ]]
grep 'old-rig' relay.log
kill $miner
wait $miner
test -s "$CUSTOM_LOG_BASENAME.log"

step "All passed"
