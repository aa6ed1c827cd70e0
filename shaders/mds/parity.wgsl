// How the convolution modulo 2^32 splits into two of half its length.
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

fn total(x: vec4<u32>) -> vec4<u32> {
    return vec4(x.x + x.y + x.z + x.w);
}

// The diagonals −8..7 of H − B. Each is within 2^15 of zero, in two's complement.
fn half_sum_less_b() -> Lanes {
    // As constants, these differences would be refused for wrapping.
    let h = Eight(HALF_SUM_0, HALF_SUM_1);
    return Lanes(h[0] - COLUMN_0, h[1] - COLUMN_1, h[0] - COLUMN_2, h[1] - COLUMN_3);
}
