// The convolution modulo 2^32, in 96 multiplies. Every sum here may wrap.
//
// The matrix is [A B; B A] in blocks of eight. With s = x + x' and d = x − x' for the two halves
// of the input, the outputs are ((A + B)·s ± (A − B)·d) / 2, but halving would lose the top bit.
// So write A + B = 2·H + O, where O holds the parities. The outputs are then
//     H·s + (H − B)·d + O·x    and    H·s − (H − B)·d + O·x'.
// Of the eight sums column[i] + column[i + 8], all but the fourth are odd. So O·x is the sum of
// x less one of its lanes.

const HALF_SUM_0 = vec4<u32>((COLUMN_0 + COLUMN_2) / 2);
const HALF_SUM_1 = vec4<u32>((COLUMN_1 + COLUMN_3) / 2);

alias Eight = array<vec4<u32>, 2>;

// start + a 4 × 4 block times x. Entry (i, j) is column[i − j], continued upward by `before`.
fn block(column: vec4<u32>, before: vec4<u32>, x: vec4<u32>, start: vec4<u32>) -> vec4<u32> {
    return start + column * x.x + vec4(before.w, column.xyz) * x.y
        + vec4(before.zw, column.xy) * x.z + vec4(before.yzw, column.x) * x.w;
}

// start + an 8 × 8 Toeplitz matrix times (x0, x1), in three blocks. Its diagonals −8..7 are t.
fn toeplitz(t: Lanes, x0: vec4<u32>, x1: vec4<u32>, start: vec4<u32>) -> Eight {
    let both = block(t[2], t[1], x0 + x1, start);
    return Eight(block(t[1] - t[2], t[0] - t[1], x1, both), block(t[3] - t[2], t[2] - t[1], x0, both));
}

fn total(x: vec4<u32>) -> vec4<u32> {
    return vec4(x.x + x.y + x.z + x.w);
}

fn difference(a: vec4<u32>, b: vec4<u32>) -> vec4<u32> {
    return a - b;
}

fn convolve_wrapping(x: Lanes) -> Lanes {
    let s0 = x[0] + x[2];
    let s1 = x[1] + x[3];
    let h = toeplitz(Lanes(HALF_SUM_0, HALF_SUM_1, HALF_SUM_0, HALF_SUM_1), s0, s1, ZEROS);
    let h_less_b = Lanes(
        difference(HALF_SUM_0, COLUMN_0),
        difference(HALF_SUM_1, COLUMN_1),
        difference(HALF_SUM_0, COLUMN_2),
        difference(HALF_SUM_1, COLUMN_3),
    );
    // n includes the sum of x. The second half subtracts it, and adds the sum of both halves.
    let n = toeplitz(h_less_b, x[0] - x[2], x[1] - x[3], total(x[0] + x[1]));
    let both = total(s0 + s1);
    return Lanes(
        h[0] + n[0] - vec4(x[1].yzw, x[0].x),
        h[1] + n[1] - vec4(x[0].yzw, x[1].x),
        h[0] - n[0] - vec4(x[3].yzw, x[2].x) + both,
        h[1] - n[1] - vec4(x[2].yzw, x[3].x) + both,
    );
}
