// The MDS on 32-bit halves in f64, for cards whose f64 is fast. Needs int64 and f64.
//
// The sums that feed CYCLIC4 are centred on zero. Every product and partial sum is then a multiple
// of 1/4 below 2^51, so it is exact in any order. One order does matter: the offset must come last,
// when the quarters have cancelled. A compiler that moves it fails the self-test.

alias Real = vec4<f64>;

// 2^52 makes the mantissa the integer, and the second term undoes the centring. The sum's exponent
// field, e = 0x43300000, stays in the high half and reaches `fold` as e·φ + e·φ². The last terms
// make (e + 1) + φ·(φ − 1 − 2e), which cancels that modulo p.
const OFFSET = 0x1p52 + COLUMN_SUM * 0x1p31;
const LOW_OFFSET: f64 = OFFSET + 0x43300001;
const HIGH_OFFSET: f64 = OFFSET + 0x799fffff;

fn real_bits(x: Real) -> Quad {
    return split(bitcast<Wide>(x));
}

// Returns the bits of each output plus the offset. Their high halves are below e + 2^20.
fn convolve(lanes: Lanes, is_high: bool) -> State {
    let offset = select(LOW_OFFSET, HIGH_OFFSET, is_high);
    let x = array(Real(lanes[0]), Real(lanes[1]), Real(lanes[2]), Real(lanes[3]));
    let even = x[0] + x[2];
    let odd = x[1] + x[3];
    let c = real_block(CYCLIC4, CYCLIC4, even + odd - 0x1p33);
    let plus = real_block_plus(NEGA4, -NEGA4, even - odd, c);
    let minus = fma(Real(2.0), c, -plus);

    // Three blocks in place of four, as Karatsuba does.
    let d0 = x[0] - x[2];
    let d1 = x[1] - x[3];
    let both = real_block(NEGA8_0, -NEGA8_1, d0 + d1);
    let m0 = real_block_plus(-NEGA8_1 - NEGA8_0, NEGA8_1 - NEGA8_0, d1, both);
    let m1 = real_block_plus(NEGA8_1 - NEGA8_0, NEGA8_0 + NEGA8_1, d0, both);
    return State(
        real_bits((plus + m0) + offset),
        real_bits((minus + m1) + offset),
        real_bits((plus - m0) + offset),
        real_bits((minus - m1) + offset),
    );
}
