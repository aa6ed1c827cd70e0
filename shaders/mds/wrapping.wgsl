// The convolution modulo 2^32, in six 4 × 4 blocks. Every sum here may wrap.
// `parity.wgsl` has the method.

// start + an 8 × 8 Toeplitz matrix times (x0, x1), in three blocks. Its diagonals −8..7 are t.
fn toeplitz(t: Lanes, x0: vec4<u32>, x1: vec4<u32>, start: vec4<u32>) -> Eight {
    let both = block(t[2], t[1], x0 + x1, start);
    return Eight(block(t[1] - t[2], t[0] - t[1], x1, both), block(t[3] - t[2], t[2] - t[1], x0, both));
}

fn convolve_wrapping(x: Lanes) -> Lanes {
    let s0 = x[0] + x[2];
    let s1 = x[1] + x[3];
    let h = toeplitz(Lanes(HALF_SUM_0, HALF_SUM_1, HALF_SUM_0, HALF_SUM_1), s0, s1, ZEROS);
    // n includes the sum of x. The second half subtracts it, and adds the sum of both halves.
    let n = toeplitz(half_sum_less_b(), x[0] - x[2], x[1] - x[3], total(x[0] + x[1]));
    let both = total(s0 + s1);
    return Lanes(
        h[0] + n[0] - vec4(x[1].yzw, x[0].x),
        h[1] + n[1] - vec4(x[0].yzw, x[1].x),
        h[0] - n[0] - vec4(x[3].yzw, x[2].x) + both,
        h[1] - n[1] - vec4(x[2].yzw, x[3].x) + both,
    );
}
