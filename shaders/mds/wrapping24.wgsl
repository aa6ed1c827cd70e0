// The convolution modulo 2^32 on 24-bit multiplies, which take a Radeon a quarter of the time of
// 32-bit ones. A dot product of bytes brings in each input's top eight bits. Every sum may wrap.
// `parity.wgsl` has the method.

// Eight inputs: their low 24 bits, and the top bytes of each four.
struct Parted {
    low: Eight,
    top: vec2<u32>,
}

fn parted(x0: vec4<u32>, x1: vec4<u32>) -> Parted {
    let mask = vec4(0xffffffu);
    return Parted(Eight(x0 & mask, x1 & mask), vec2(pack4xU8(x0 >> vec4(24u)), pack4xU8(x1 >> vec4(24u))));
}

// start + the dot product of x with eight numbers below 2^24. Only their low bytes matter to the top.
fn row_plus(a: vec4<u32>, b: vec4<u32>, x: Parted, start: u32) -> u32 {
    let top = dot4U8Packed(x.top.x, pack4xU8(a)) + dot4U8Packed(x.top.y, pack4xU8(b));
    let left = a * x.low[0];
    let right = b * x.low[1];
    return (top << 24u) + start + left.x + left.y + left.z + left.w + right.x + right.y + right.z + right.w;
}

// start + four rows of a Toeplitz matrix times x. Its diagonals −8..3 are a, b and c.
fn rows_plus(a: vec4<u32>, b: vec4<u32>, c: vec4<u32>, x: Parted, start: vec4<u32>) -> vec4<u32> {
    return vec4(
        row_plus(vec4(c.x, b.wzy), vec4(b.x, a.wzy), x, start.x),
        row_plus(vec4(c.yx, b.wz), vec4(b.yx, a.wz), x, start.y),
        row_plus(vec4(c.zyx, b.w), vec4(b.zyx, a.w), x, start.z),
        row_plus(c.wzyx, b.wzyx, x, start.w),
    );
}

// Here d is x' − x, and L·x is the lane that O·x leaves out. No factor may be negative, so let
// g = (H − B + 2^15)·d + L·x, which has an excess of 2^15·Σd in every lane. The outputs are then
//     H·s + Σx + excess − g    and    H·s + Σx' − excess + g − L·s.
fn convolve_wrapping(x: Lanes) -> Lanes {
    let s = Eight(x[0] + x[2], x[1] + x[3]);
    let d = parted(x[2] - x[0], x[3] - x[1]);
    let t = half_sum_less_b();
    let bias = vec4(1u << 15u);
    let g0 = rows_plus(t[0] + bias, t[1] + bias, t[2] + bias, d, vec4(x[1].yzw, x[0].x));
    let g1 = rows_plus(t[1] + bias, t[2] + bias, t[3] + bias, d, vec4(x[0].yzw, x[1].x));

    let first = total(x[0] + x[1]);
    let d_sum = total(s[0] + s[1]) - 2u * first;
    let excess = d_sum << vec4(15u);
    let sums = parted(s[0], s[1]);
    let h0 = rows_plus(HALF_SUM_0, HALF_SUM_1, HALF_SUM_0, sums, first + excess);
    let h1 = rows_plus(HALF_SUM_1, HALF_SUM_0, HALF_SUM_1, sums, first + excess);
    let change = d_sum - 2u * excess;
    return Lanes(
        h0 - g0,
        h1 - g1,
        h0 + g0 + change - vec4(s[1].yzw, s[0].x),
        h1 + g1 + change - vec4(s[0].yzw, s[1].x),
    );
}
