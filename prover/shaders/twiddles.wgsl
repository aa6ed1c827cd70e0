// The factors of `ntt.wgsl` for one coset. The stage that joins two halves of length m has m of
// them, from index m on: the first m points, each to the power N / 2m.

struct Params {
    offset: Word,
    generator: Word,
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
