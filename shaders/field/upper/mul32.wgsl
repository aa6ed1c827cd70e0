// The Y of `u32_f32.wgsl` modulo 2^32, in the fewest multiplies. Every sum may wrap.

fn upper_product(a: Half, b: Half) -> vec4<u32> {
    return a.big * b.wrapped + a.small * b.big;
}

// The Y of a·b + c·d.
fn upper_sum(a: Half, b: Half, c: Half, d: Half) -> vec4<u32> {
    return upper_product(a, b) + upper_product(c, d);
}

// The Y of a·b − c·d.
fn upper_difference(a: Half, b: Half, c: Half, d: Half) -> vec4<u32> {
    return upper_product(a, b) - upper_product(c, d);
}

// Takes a number below 2^16, and returns it.
fn as_small(x: vec4<u32>) -> vec4<u32> {
    return x;
}
