// The twiddles of one coset of N points: the factors that `ntt.wgsl` multiplies by. A thread makes
// one.
//
// The stage that joins two halves of length m has m of them, from index m on. They are the coset's
// first m points, each to the power N / 2m. Index 0 is not used.

struct Params {
    // Point i is offset·generator^i. For an inverse transform, the host passes the inverses of
    // both.
    offset: Word,
    generator: Word,
    // N is two to this power.
    log_height: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> twiddles: array<Word>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x > 0u && id.x < (1u << params.log_height) {
        let stage = firstLeadingBit(id.x);
        let point = multiply(params.offset, power(params.generator, vec2(id.x - (1u << stage), 0u)));
        twiddles[id.x] = power(point, vec2(1u << (params.log_height - 1u - stage), 0u));
    }
}
