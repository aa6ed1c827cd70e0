// The MDS on 32-bit halves with no 64-bit type. Wrapping integers give each output's low 32 bits.
// An f32 estimate of the output, corrected by those bits, gives the top 20 exactly.
//
// The estimate counts units of 2^26, and may be off by 31. It is off by less than 27, in whatever
// order each sum is taken, fused or not, and whichever way each step rounds: a step errs by less
// than the last place of the largest value that any order gives it, and fusing only drops steps.
// The three parts of `split.wgsl` meet as integers, so no compiler can mix their sums. 2^15 is
// taken from every entry of the matrix, and added back as 2^15 times the exact sum of the lanes.
//
//     step                          errors               scaled by    units
//     lanes to f32                  2^8                  257,695      0.99
//     the exact sum, in units                                         1
//     c: inputs, three additions    2^9 + 2^9 + 2^10     13,351.75    0.41
//        four products              4 · 2^23                          0.5
//        four additions to ORIGIN   4 · 2^26                          4
//     n: inputs, three additions    3 · 2^9              57,147.25    1.31
//        four products              4 · 2^24                          1
//        four additions to ORIGIN   4 · 2^27                          8
//     m: inputs, one addition       2^8                  52,216.5     0.2
//        their sums, one more       2^9                  31,871       0.25
//        eight products             8 · 2^23                          1
//        eight additions to ORIGIN  8 · 2^26                          8
//                                                                     26.66

alias Real = vec4<f32>;

const UNIT = 0x1p-26;

// A number within 2^22 of zero, added to this, has a last place of one and a fixed exponent. That
// holds for any partial sum of c, of n / 2 and of m, whose terms reach 1.8, 3.7 and 4.13 million.
const ORIGIN: f32 = 0x1.8p23;
const ORIGIN_BITS = 0x4b400000u;

// Takes ORIGIN + x. Returns x, in two's complement.
fn to_integer(shifted: Real) -> vec4<u32> {
    return bitcast<vec4<u32>>(shifted) - ORIGIN_BITS;
}

// Takes y modulo 2^32, and an estimate that exceeds floor(y / 2^26) by 0 to 63. Returns y.
fn corrected(wrapped: vec4<u32>, estimate: vec4<u32>) -> Quad {
    return Quad(wrapped, (estimate - (wrapped >> vec4(26u))) >> vec4(6u));
}

// Takes the lanes, and their four quads added in f32. Returns 2^15 times their sum, in whole units.
// The sum is below 2^36, and its estimate is off by less than two units.
fn common_part(lanes: Lanes, sums: Real) -> vec4<u32> {
    let estimate = fma(Real(sums.x + sums.y + sums.z + sums.w), Real(UNIT), Real(ORIGIN + 32.0));
    let sum = corrected(total((lanes[0] + lanes[2]) + (lanes[1] + lanes[3])), to_integer(estimate));
    return (sum.hi << vec4(21u)) + (sum.lo >> vec4(11u));
}

fn convolve(lanes: Lanes, is_high: bool) -> State {
    let x = array(Real(lanes[0]), Real(lanes[1]), Real(lanes[2]), Real(lanes[3]));
    let even = x[0] + x[2];
    let odd = x[1] + x[3];
    let rest = Real((CYCLIC4 - 0x1p15) * UNIT);
    // The 32 centres the error.
    let c = to_integer(real_block_plus(rest, rest, even + odd, Real(ORIGIN)))
        + (common_part(lanes, even + odd) + 32u);
    let halved = Real(NEGA4 * UNIT / 2);
    let n = 2u * to_integer(real_block_plus(halved, -halved, even - odd, Real(ORIGIN)));

    // Karatsuba's step makes m in three blocks.
    let d0 = x[0] - x[2];
    let d1 = x[1] - x[3];
    let a = Real(NEGA8_0 * UNIT);
    let b = Real(NEGA8_1 * UNIT);
    let both = real_block_plus(a, -b, d0 + d1, Real(ORIGIN));
    let m0 = to_integer(real_block_plus(-b - a, b - a, d1, both));
    let m1 = to_integer(real_block_plus(b - a, a + b, d0, both));

    let y = convolve_wrapping(lanes);
    return State(
        corrected(y[0], c + n + m0),
        corrected(y[1], c - n + m1),
        corrected(y[2], c + n - m0),
        corrected(y[3], c - n - m1),
    );
}
