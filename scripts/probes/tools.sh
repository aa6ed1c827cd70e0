# shellcheck shell=bash
# shellcheck disable=SC2154 # `cache` is from common.sh, which must be sourced first.
# The programs that the checks need and that are built from source, once, into the user's cache.

# The commits that have been released, oldest first.
releases=(079f14c 1cd768d)

# unpack_release COMMIT FOLDER
unpack_release() {
    git cat-file -e "$1^{commit}" ||
        fail "the release $1 is not in this clone; get it with: git fetch --unshallow"
    mkdir -p "$2"
    # With new times on its files, Cargo cannot mistake it for a release that it has built before.
    git archive "$1" | tar -x --touch -C "$2"
}

# Installs each release's miner as $old_programs/COMMIT/bin/tip5-gpu.
old_programs=$cache/releases
need_old_programs() {
    local release
    for release in "${releases[@]}"; do
        once "$old_programs/$release" install_old_program "$release"
    done
    rm -rf "$old_programs/build"
}

# The releases share their dependencies. Nothing is optimised, as they only mine easy blocks on the CPU.
install_old_program() {
    local build=$old_programs/build
    rm -rf "$build/source"
    unpack_release "$1" "$build/source"
    cargo install --quiet --locked --debug --root "$old_programs/$1" --path "$build/source" \
        --target-dir "$build/target" --config profile.dev.opt-level=0 \
        --config 'profile.dev.package."*".opt-level=0'
}

semver_checks_version=0.51.0
semver_checks=$cache/semver-checks-$semver_checks_version
# Its manifest optimises all dependencies even in a debug build, which would take ten minutes.
need_semver_checks() {
    CARGO_PROFILE_DEV_DEBUG=0 once "$semver_checks" cargo install --quiet --locked --debug \
        --root "$semver_checks" "cargo-semver-checks@$semver_checks_version" \
        --config 'profile.dev.package."*".opt-level=0'
}

node=$cache/neptune-0.19.4
need_node() {
    [[ -x $node/bin/neptune-core ]] && return
    command -v cmake >/dev/null || scripts/install-packages cmake
    scripts/install-node "$node" --quiet
}
