# shellcheck shell=bash
# What the scripts/check-* commands share. They run on x86-64 Debian 12.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

cache=${XDG_CACHE_HOME:-$HOME/.cache}/tip5-gpu
mkdir -p "$cache"

step() { printf '\n== %s\n' "$*" >&2; }

fail() {
    echo "error: $*" >&2
    exit 1
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# once FOLDER COMMAND...: runs a command that fills a folder, unless it has already succeeded.
once() {
    local folder=$1
    shift
    [[ -e $folder/.ready ]] && return
    step "Setting up $folder"
    "$@"
    as_root touch "$folder/.ready"
}

# A Rust toolchain with the other targets' standard libraries, apart from the user's own.
cross_version=1.96.0
cross=$cache/rust-$cross_version

install_cross_toolchain() {
    command -v micromamba >/dev/null || fail "micromamba is needed to install Rust for other targets"
    micromamba create -q -y -p "$cross" -c conda-forge \
        {rust,rust-src,rust-std-wasm32-unknown-unknown,rust-std-aarch64-apple-darwin}="$cross_version"
}

# Cargo from that toolchain, unoptimised. Its output is in $cache/cross-target.
# Only Windows needs RUSTC_BOOTSTRAP, but build scripts would run again whenever it changed.
cross_cargo() {
    once "$cross" install_cross_toolchain
    PATH=$cross/bin:$PATH CARGO_TARGET_DIR=$cache/cross-target CARGO_PROFILE_DEV_OPT_LEVEL=0 \
        CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc RUSTC_BOOTSTRAP=1 cargo "$@"
}

# Sets TIP5_GPU to the program, built for this machine, unless it already names one.
build_program() {
    [[ ${TIP5_GPU:-} ]] && return
    cargo build --quiet --bin tip5-gpu
    TIP5_GPU=${CARGO_TARGET_DIR:-$PWD/target}/debug/tip5-gpu
}

# The same for TIP5_PROVER, and for PROVER_SHADERS, the example that writes the prover's shaders.
build_prover() {
    [[ ${TIP5_PROVER:-} && ${PROVER_SHADERS:-} ]] && return
    cargo build --quiet --package tip5-prover --bins --examples
    TIP5_PROVER=${CARGO_TARGET_DIR:-$PWD/target}/debug/tip5-prover
    PROVER_SHADERS=${CARGO_TARGET_DIR:-$PWD/target}/debug/examples/shaders
}

# The same for STEERED_NODE, a scripted node that takes orders on its standard input.
build_steered_node() {
    [[ ${STEERED_NODE:-} ]] && return
    cargo build --quiet --package test-support --example steered_node
    STEERED_NODE=${CARGO_TARGET_DIR:-$PWD/target}/debug/examples/steered_node
}

# write_shaders FOLDER LANGUAGE [FLAG...]: writes every shader that the flags allow, as
# FOLDER/KERNEL.ENTRY.LANGUAGE.
write_shaders() {
    local folder=$1 language=$2 list kernel entry
    shift 2
    build_program
    mkdir -p "$folder"
    list=$("$TIP5_GPU" shader --list "$@")
    [[ $list ]] || fail "no shader is listed"
    while read -r kernel entry; do
        "$TIP5_GPU" shader --kernel "$kernel" --entry "$entry" --lang "$language" >"$folder/$kernel.$entry.$language"
    done <<<"$list"
}

# Prints the driver file of a recent lavapipe. Debian 12's runs both sides of every branch, which
# makes the prover's interpreter four times slower.
new_lavapipe() {
    local version=26.2.3
    local folder=$cache/lavapipe-$version
    command -v micromamba >/dev/null || fail "micromamba is needed to install lavapipe $version"
    once "$folder" micromamba create -q -y -p "$folder" -c conda-forge mesa-lavapipe=$version >&2
    echo "$folder/share/vulkan/icd.d/lvp_icd.x86_64.json"
}

# write_prover_shaders FOLDER LANGUAGE: writes the prover's, as FOLDER/prover-KERNEL.SHADER.LANGUAGE.
write_prover_shaders() {
    local all
    all=$(fresh_folder prover-shaders)
    scripts/install-packages libvulkan1 mesa-vulkan-drivers make >&2
    build_prover
    "$PROVER_SHADERS" "$all"
    mkdir -p "$1"
    cp "$all"/*."$2" "$1"
}

# fresh_folder NAME: empties and prints the folder for one check's output.
fresh_folder() {
    rm -rf "${cache:?}/checks/$1"
    mkdir -p "$cache/checks/$1"
    echo "$cache/checks/$1"
}

playwright_version=1.64.1
playwright=$cache/playwright-$playwright_version

# Chromium, and the library that drives it.
need_browser() {
    command -v chromium >/dev/null || scripts/install-packages chromium >&2
    once "$playwright" npm install --silent --prefix "$playwright" "playwright-core@$playwright_version"
}

# Debian 13 in a folder, for its Wine 10 and Mesa 25.
trixie=$cache/trixie

install_trixie() {
    scripts/install-packages debootstrap debian-archive-keyring >&2
    as_root rm -rf --one-file-system "$trixie"
    as_root debootstrap --variant=minbase trixie "$trixie" >&2
    as_root cp /etc/hosts /etc/resolv.conf "$trixie/etc/"
    enter_root "$trixie" "$PWD/scripts" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends wine wine64 mesa-vulkan-drivers libvulkan1 xvfb xauth >&2
}

# enter_root ROOT FOLDER COMMAND...: runs a command in another system, which sees FOLDER as /mnt.
# The mounts are private to the command, and end with it.
enter_root() {
    # shellcheck disable=SC2016
    as_root unshare --mount sh -ec '
        root=$1
        mount --rbind /dev "$root/dev"
        mount --rbind /proc "$root/proc"
        mount --bind "$2" "$root/mnt"
        shift 2
        exec chroot "$root" env -i -C /mnt HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin "$@"' sh "$@"
}

# in_trixie FOLDER [NAME=VALUE...] COMMAND...: runs a command there, in that folder of this machine.
in_trixie() {
    once "$trixie" install_trixie
    enter_root "$trixie" "$@"
}
