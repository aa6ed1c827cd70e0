// The MDS on 32-bit halves with no 64-bit type. Wrapping integers give each output's low 32 bits.
// An f32 estimate of the output, corrected by those bits, gives the top 20 exactly.
//
// The estimate counts units of 2^26, and may be off by 31. It is off by less than 29, in whatever
// order each sum is taken, fused or not, and whichever way each step rounds: a step errs by less
// than the last place of the largest value that any order gives it, and fusing only drops steps.
// The three parts of `split.wgsl` meet as integers, so no compiler can mix their sums.
//
//     step                          errors                    scaled by     units
//     lanes to f32                  2^8                       524,757       2.01
//     c: inputs, four additions     2^9 + 2^10 + 2^10 + 2^9   131,189.25    6.01
//        four products              4 · 2^25                                2
//        three additions            2^26 + 2^26 + 2^27                      4
//        to an integer                                                      1
//     n: inputs, three additions    3 · 2^9                   57,147.25     1.31
//        four products              4 · 2^24                                1
//        three additions            3 · 2^25                                1.5
//        to an integer                                                      1
//     m: inputs, one addition       2^8                       52,216.5      0.2
//        eight products             8 · 2^22                                0.5
//        eight additions to ORIGIN  8 · 2^26                                8
//                                                                           28.53

alias Real = vec4<f32>;

const UNIT = 0x1p-26;

// Any part of m is within 2^22 units of zero. Added to this, it has a last place of one unit and
// a fixed exponent, so its bits less the origin's are its integer.
const ORIGIN: f32 = 0x1.8p23;
const ORIGIN_BITS = 0x4b400000u;

fn to_integer(x: Real) -> vec4<u32> {
    return bitcast<vec4<u32>>(vec4<i32>(x));
}

// Takes y modulo 2^32, and an estimate that exceeds floor(y / 2^26) by 0 to 63. Returns y.
fn corrected(wrapped: vec4<u32>, estimate: vec4<u32>) -> Quad {
    return Quad(wrapped, (estimate - (wrapped >> vec4(26u))) >> vec4(6u));
}

fn convolve(lanes: Lanes, is_high: bool) -> State {
    let x = array(Real(lanes[0]), Real(lanes[1]), Real(lanes[2]), Real(lanes[3]));
    let even = x[0] + x[2];
    let odd = x[1] + x[3];
    // The sums are centred on zero. The constant undoes that, and adds 32 to centre the error.
    let c = to_integer(real_block(CYCLIC4 * UNIT, CYCLIC4 * UNIT, even + odd - 0x1p33))
        + (COLUMN_SUM * 32u + 32u);
    let n = to_integer(real_block(NEGA4 * UNIT, -NEGA4 * UNIT, even - odd));

    let d0 = x[0] - x[2];
    let d1 = x[1] - x[3];
    let a = Real(NEGA8_0 * UNIT);
    let b = Real(NEGA8_1 * UNIT);
    let m0 = bitcast<vec4<u32>>(real_block_plus(-b, -a, d1, real_block_plus(a, -b, d0, Real(ORIGIN)))) - ORIGIN_BITS;
    let m1 = bitcast<vec4<u32>>(real_block_plus(a, -b, d1, real_block_plus(b, a, d0, Real(ORIGIN)))) - ORIGIN_BITS;

    let y = convolve_wrapping(lanes);
    return State(
        corrected(y[0], c + n + m0),
        corrected(y[1], c - n + m1),
        corrected(y[2], c + n - m0),
        corrected(y[3], c - n - m1),
    );
}
