// Field multiplication in 32-bit integers, with f32 estimates in place of the high products.
//
// (a0 + φ·a1)(b0 + φ·b1) ≡ A + φ·B, where A = a0·b0 − a1·b1 and B = a0·b1 + a1·(b0 + b1).
// Each half is 2^15·big + small. So A and B are each D + 2^15·Y, where D sums the products of
// smalls and fits 32 bits. Y has 51 bits: wrapping arithmetic gives its low 32, and an f32
// estimate, corrected by them, gives the rest exactly. The rest is called Y's top. Each file of
// `upper/` is one way to compute the low 32 bits.

const SMALL_BITS = vec4(15u);
const BIG_BITS = vec4(17u);
const SMALL_MASK = vec4(0x7fffu);
const BIG_MASK = vec4(0x1ffffu);

// Half of a number: 2^15·big + small, with big in [0, 2^17) and small in [0, 2^15 + 29).
struct Half {
    small: vec4<u32>,
    big: vec4<u32>,
    wrapped: vec4<u32>, // the half, modulo 2^32
    rounded: vec4<f32>, // the half, to within 2^9
}

// The number lo + φ·hi. It is loose in that its smalls may still exceed 15 bits.
struct Loose {
    lo: Half,
    hi: Half,
}

// A product before its last carries. Smalls are in [0, 2^15). In units of 2^17, lo_big is in
// [0, 7) and hi_big is in [14, 23).
struct Product {
    lo_small: vec4<u32>,
    lo_big: vec4<u32>,
    hi_small: vec4<u32>,
    hi_big: vec4<u32>,
}

fn shift_signed(x: vec4<u32>, bits: vec4<u32>) -> vec4<u32> {
    return bitcast<vec4<u32>>(bitcast<vec4<i32>>(x) >> bits);
}

fn half_of_word(x: vec4<u32>) -> Half {
    return Half(x & SMALL_MASK, x >> SMALL_BITS, x, vec4<f32>(x));
}

fn half_of_parts(small: vec4<u32>, big: vec4<u32>) -> Half {
    let rounded = fma(vec4<f32>(big), vec4(0x1p15f), vec4<f32>(small));
    return Half(small, big, (big << SMALL_BITS) + small, rounded);
}

// The sum that estimates A or B starts from one of these origins. Its last place is then 2^43,
// which is 2^28 in Y, and is called a unit. The estimate's bits less the origin's bits count those
// units. A is within 2^21 + 1 units of zero and B is in (−1, 3·2^21 + 1), so the exponent never
// changes. The 8 centres the error.
const A_ORIGIN: f32 = (0xc00000 + 8) * 0x1p43;
const B_ORIGIN: f32 = (0x800000 + 8) * 0x1p43;
const A_ORIGIN_BITS = 0x60c00000u;
const B_ORIGIN_BITS = 0x60800000u;

// Takes Y modulo 2^32 and its estimate. Returns floor(Y / 2^32), in two's complement.
//
// This is exact if the estimate is within 7 units of Y + 8 units. It is within 5.1, in whatever
// order sums are taken, fused or not, and whichever way each step rounds. For B, the worse:
//     a0, b1 and a1 are within 2^9, against factors of 2^32, 2^32 and 2^33     1
//     b0 + b1 takes three roundings, of 2^9, 2^10 and 2^10, against 2^32       1.25
//     the products round by 2^41 and 2^42                                      0.75
//     two sums round by a unit each                                            2
//     D, which the estimate includes, is below 2^32                            0.001
fn top_of(wrapped: vec4<u32>, estimate: vec4<f32>, origin_bits: u32) -> vec4<u32> {
    return ((bitcast<vec4<u32>>(estimate) - (wrapped >> vec4(28u))) >> vec4(4u)) - (origin_bits >> 4u);
}

// Returns a·b + c + nudge.x + φ·nudge.y, for any word c and a nudge within 32 of zero.
//
// The constants add 16·p = 16 + 2^15·2^19 + φ·(2^21 − 20) + 2^15·φ·(2^21 − 64), to keep three sums
// positive. `lo` is within 1.01·2^30 of zero, and `hi` is below 3.02·2^30. The tops are within
// 2^17 + 1 of zero, and in [−1, 3·2^17].
fn multiply_loose_plus(a: Loose, b: Loose, c: Quad, nudge: vec2<i32>) -> Product {
    let sum = Half(
        b.lo.small + b.hi.small,
        b.lo.big + b.hi.big,
        b.lo.wrapped + b.hi.wrapped,
        b.lo.rounded + b.hi.rounded,
    );
    let ya = upper_difference(a.lo, b.lo, a.hi, b.hi);
    let yb = upper_sum(a.lo, b.hi, a.hi, sum);
    let a_estimate = fma(a.lo.rounded, b.lo.rounded, fma(-a.hi.rounded, b.hi.rounded, vec4(A_ORIGIN)));
    let b_estimate = fma(a.lo.rounded, b.hi.rounded, fma(a.hi.rounded, sum.rounded, vec4(B_ORIGIN)));
    let a_top = top_of(ya, a_estimate, A_ORIGIN_BITS);
    let b_top = top_of(yb, b_estimate, B_ORIGIN_BITS);

    let da = a.lo.small * b.lo.small - a.hi.small * b.hi.small + (c.lo & SMALL_MASK) + bitcast<u32>(16 + nudge.x);
    let db = a.lo.small * b.hi.small + a.hi.small * sum.small + (c.hi & SMALL_MASK) + bitcast<u32>(0x1fffec + nudge.y);
    // Whatever passes φ² comes back as φ − 1 times itself.
    let lo = da - (yb >> BIG_BITS);
    let hi = db + (ya >> BIG_BITS) + (yb >> BIG_BITS);
    return Product(
        lo & SMALL_MASK,
        (ya & BIG_MASK) - b_top + shift_signed(lo, SMALL_BITS) + (c.lo >> SMALL_BITS) + 0x80000u,
        hi & SMALL_MASK,
        (yb & BIG_MASK) + a_top + b_top + (hi >> SMALL_BITS) + (c.hi >> SMALL_BITS) + 0x1fffc0u,
    );
}

// The largest value of a product's hi_big >> 17. `carried` adds it, so that it can subtract that
// carry and stay positive.
const LIFT = 22;

// Returns x + LIFT. The tops of the bigs move into the smalls, which gain 0 to 8 and 14 to 28.
fn carried(x: Product) -> Loose {
    let lo_carry = x.lo_big >> BIG_BITS;
    let hi_carry = x.hi_big >> BIG_BITS;
    return Loose(
        half_of_parts(as_small(x.lo_small + LIFT - hi_carry), x.lo_big & BIG_MASK),
        half_of_parts(x.hi_small + lo_carry + hi_carry, x.hi_big & BIG_MASK),
    );
}

fn word_of(x: Product) -> Quad {
    return fold(
        Quad(x.lo_small | (x.lo_big << SMALL_BITS), x.lo_big >> BIG_BITS),
        Quad(x.hi_small | (x.hi_big << SMALL_BITS), x.hi_big >> BIG_BITS),
    );
}

fn loose_of(word: Quad) -> Loose {
    return Loose(half_of_word(word.lo), half_of_word(word.hi));
}

fn multiply_loose(a: Loose, b: Loose) -> Loose {
    return carried(multiply_loose_plus(a, b, Quad(), vec2(-LIFT, 0)));
}

fn multiply(a: Quad, b: Quad) -> Quad {
    return word_of(multiply_loose_plus(loose_of(a), loose_of(b), Quad(), vec2(0)));
}
