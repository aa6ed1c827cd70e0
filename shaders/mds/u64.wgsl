// The MDS in integers with 64-bit sums. Needs int64.
//
// A word is cut into 30, 4 and 30 bits. Thirty bits leave room to add four limbs in 32, so the
// outer limbs take the split of `split.wgsl`. Its constants are multiplied by four to make them
// integers, which for the top limb, at 2^34, is just the scale that brings it to φ.

alias Signed = vec4<i64>;

const CYCLIC4_WHOLE = vec4<u32>(CYCLIC4 * 4);
const NEGA4_WHOLE = vec4<i32>(NEGA4 * 4);
const NEGA8_0_WHOLE = vec4<i32>(NEGA8_0 * 4);
const NEGA8_1_WHOLE = vec4<i32>(NEGA8_1 * 4);

// start + a 4 × 4 block times x, laid out as in `wrapping.wgsl`.
fn signed_block(column: vec4<i32>, before: vec4<i32>, x: vec4<i32>, start: Signed) -> Signed {
    return start + Signed(column) * Signed(x.xxxx) + Signed(vec4(before.w, column.xyz)) * Signed(x.yyyy)
        + Signed(vec4(before.zw, column.xy)) * Signed(x.zzzz) + Signed(vec4(before.yzw, column.x)) * Signed(x.wwww);
}

// Takes limbs below 2^30, and returns four times their product, below 2^52. Sums of four limbs fit
// a u32, and those with two signs of each kind fit an i32. No 64-bit sum reaches 2^53.
fn convolve_limb(x: Lanes) -> array<Wide, 4> {
    let even = x[0] + x[2];
    let odd = x[1] + x[3];
    let s = even + odd;
    let c = bitcast<Signed>(product(CYCLIC4_WHOLE, s.xxxx) + product(CYCLIC4_WHOLE.wxyz, s.yyyy)
        + product(CYCLIC4_WHOLE.zwxy, s.zzzz) + product(CYCLIC4_WHOLE.yzwx, s.wwww));
    let n = signed_block(NEGA4_WHOLE, -NEGA4_WHOLE, bitcast<vec4<i32>>(even - odd), Signed());

    // Three blocks in place of four, as Karatsuba does.
    let d0 = bitcast<vec4<i32>>(x[0] - x[2]);
    let d1 = bitcast<vec4<i32>>(x[1] - x[3]);
    let a = NEGA8_0_WHOLE;
    let b = NEGA8_1_WHOLE;
    let both = signed_block(a, -b, d0 + d1, Signed());
    let m0 = signed_block(-b - a, b - a, d1, both);
    let m1 = signed_block(b - a, a + b, d0, both);
    return array(
        bitcast<Wide>(c + n + m0),
        bitcast<Wide>(c - n + m1),
        bitcast<Wide>(c + n - m0),
        bitcast<Wide>(c - n - m1),
    );
}

fn middle_limb(x: Quad) -> vec4<u32> {
    return (x.lo >> vec4(30u)) | ((x.hi & vec4(3u)) << vec4(2u));
}

// The middle limb's product is below 2^23, so the first number is below 2^54.
fn from_limbs(bottom: Wide, middle: vec4<u32>, top: Wide) -> Quad {
    return fold(split(shift_right(bottom, 2u) + product(middle, vec4(1u << 30u))), split(top));
}

fn mds(s: State) -> State {
    let mask = vec4(0x3fffffffu);
    let two = vec4(2u);
    let a = convolve_limb(Lanes(s[0].lo & mask, s[1].lo & mask, s[2].lo & mask, s[3].lo & mask));
    let b = convolve_wrapping(Lanes(middle_limb(s[0]), middle_limb(s[1]), middle_limb(s[2]), middle_limb(s[3])));
    let c = convolve_limb(Lanes(s[0].hi >> two, s[1].hi >> two, s[2].hi >> two, s[3].hi >> two));
    return State(
        from_limbs(a[0], b[0], c[0]),
        from_limbs(a[1], b[1], c[1]),
        from_limbs(a[2], b[2], c[2]),
        from_limbs(a[3], b[3], c[3]),
    );
}
