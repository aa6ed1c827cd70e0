// A puzzle as the host compiles it: one flat list of rounds. A puzzle is a chain of permutations.
//
// Every chain file defines `run_chain(nonce, thread)`. It takes any words in lanes 0–4 and zeros
// after them, and returns the hash in lanes 0–4, perhaps unreduced. All threads of the workgroup
// call it together, after `fill_byte_map`. The threads of one hash pass the same nonce.

// Where a round's input comes from. Lanes that a link does not fill are constant. The host has
// put them through the S-box and into the round's keys, so the kernel treats them as zero.
const LINK_STATE = 0u; // all lanes stay
const LINK_LEFT = 1u; // lanes 0–4 stay
const LINK_RIGHT = 2u; // lanes 0–4 move to 5–9
const LINK_CAPACITY = 3u; // lanes 10–15 stay

struct Round {
    link: u32,
    // The lanes that take their S-box. See `layer/live.wgsl`.
    live: u32,
    // The round's row in `Program.keys`. `permute.wgsl` says what keys are.
    keys: u32,
    unused: u32,
}

struct Program {
    length: u32,
    @align(16) rounds: array<Round, MAX_CHAIN_ROUNDS>,
    keys: array<State, MAX_CHAIN_KEYS>,
}

@group(0) @binding(0) var<uniform> program: Program;

fn key_of(row: u32, quad: u32) -> Quad {
    return program.keys[row][quad];
}
