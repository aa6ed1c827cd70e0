// The functions of `mul32.wgsl` with no factor over 24 bits. A Radeon multiplies such factors four
// times as fast. Every sum may wrap.

fn upper_sum(a: Half, b: Half, c: Half, d: Half) -> vec4<u32> {
    let bigs = (a.big * b.big + c.big * d.big) << SMALL_BITS;
    return bigs + a.big * b.small + a.small * b.big + c.big * d.small + c.small * d.big;
}

fn upper_difference(a: Half, b: Half, c: Half, d: Half) -> vec4<u32> {
    let bigs = (a.big * b.big - c.big * d.big) << SMALL_BITS;
    return bigs + a.big * b.small + a.small * b.big - (c.big * d.small + c.small * d.big);
}

// The mask changes nothing. It shows the compiler that a difference is small.
fn as_small(x: vec4<u32>) -> vec4<u32> {
    return x & vec4(0xffffu);
}
