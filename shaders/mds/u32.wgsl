// The MDS in 32-bit integers alone: three limbs of at most 11 bits to each half.
// A limb's product is at most 2,047 · 524,757, which is below 2^31, so wrapping loses nothing.

const LIMB_BITS = vec4(11u);

fn convolve_limb(x: Lanes, first_bit: u32) -> Lanes {
    let shift = vec4(first_bit);
    let mask = vec4(0x7ffu);
    return convolve_wrapping(
        Lanes((x[0] >> shift) & mask, (x[1] >> shift) & mask, (x[2] >> shift) & mask, (x[3] >> shift) & mask),
    );
}

// a + 2^11·b + 2^22·c, for a, b and c below 2^31. The high half's sums gain under 2^21 each.
fn from_limbs(a: vec4<u32>, b: vec4<u32>, c: vec4<u32>) -> Quad {
    let upper = c + ((b + (a >> LIMB_BITS)) >> LIMB_BITS);
    return Quad(a + (b << LIMB_BITS) + (c << vec4(22u)), upper >> vec4(10u));
}

fn convolve(lanes: Lanes, is_high: bool) -> State {
    let a = convolve_limb(lanes, 0u);
    let b = convolve_limb(lanes, 11u);
    let c = convolve_limb(lanes, 22u);
    return State(
        from_limbs(a[0], b[0], c[0]),
        from_limbs(a[1], b[1], c[1]),
        from_limbs(a[2], b[2], c[2]),
        from_limbs(a[3], b[3], c[3]),
    );
}
