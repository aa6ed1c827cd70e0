// Field arithmetic on 32 × 32 → 64-bit multiplies, as NVIDIA's compiler likes it. Needs int64.
//
// Every field defines `multiply`, `add_reduced` and `fold`, with the contracts given here.
// `sums.wgsl` builds `add` and `subtract` on them.
//
// One fact finds every carry with a single 32-bit compare. If t ≤ φ² − φ, then the high half of t
// plus a carry from below is under φ, so x + t wraps exactly when its high half is below x's.
// The wrapped sum is then below φ² − φ, and adding φ − 1 for the lost φ² cannot wrap again.

// Returns lo + φ·hi. It shifts lane by lane, for the same reason as `high` in `wide.wgsl`.
fn join(lo: vec4<u32>, hi: vec4<u32>) -> Wide {
    return Wide(lo) | Wide(u64(hi.x) << 32u, u64(hi.y) << 32u, u64(hi.z) << 32u, u64(hi.w) << 32u);
}

// Takes x + t, wrapped, and the high half of x, for t ≤ φ² − φ. Returns a word ≡ x + t.
fn unwrap(sum: Wide, x_hi: vec4<u32>) -> Quad {
    let word = sum + Wide(select(ZEROS, ONES, high(sum) < x_hi));
    // Inserting all 32 bits changes nothing. It hides from NVIDIA's compiler that the halves come
    // from a 64-bit number, which would make it emit 64 × 64-bit multiplies for them.
    return Quad(insertBits(ZEROS, low(word), 0u, 32u), insertBits(ZEROS, high(word), 0u, 32u));
}

// Takes any word and a reduced word. Returns a word ≡ their sum.
fn add_reduced(x: Quad, y: Quad) -> Quad {
    return unwrap(join(x.lo, x.hi) + join(y.lo, y.hi), x.hi);
}

// Takes two numbers whose high halves sum to less than φ − 1. Returns a word ≡ a + φ·b.
//
// a + φ·b ≡ φ·b.lo + t, where t = a.lo − b.hi + φ·(a.hi + b.hi) is in [0, φ² − φ].
fn fold(a: Quad, b: Quad) -> Quad {
    return unwrap(join(a.lo, a.hi + b.hi + b.lo) - Wide(b.hi), b.lo);
}

// Takes a 128-bit number z with 32-bit digits z0..z3. Returns a word ≡ z + φ².
//
// z + φ² ≡ (z0 + φ·z1) + t, with t = (φ − 1)·z2 + (φ − 1 − z3). The extra φ² keeps t in
// [0, φ² − φ], so there is one carry to mend and never a borrow.
fn reduce_plus_radix(lo: Wide, hi: Wide) -> Quad {
    return unwrap(lo + join(~high(hi), low(hi)) - Wide(low(hi)), high(lo));
}

// Takes any three words. Returns a word ≡ a·b + c + φ².
//
// a·b + c is below 2^128. Only `middle` can wrap, and what it adds to `cross` is at most φ² − φ.
fn multiply_plus(a: Quad, b: Quad, c: Quad) -> Quad {
    let bottom = product(a.lo, b.lo) + Wide(c.lo);
    let cross = product(a.lo, b.hi) + Wide(c.hi);
    let middle = (product(a.hi, b.lo) + cross) + Wide(high(bottom));
    let top = product(a.hi, b.hi) + join(high(middle), flag(high(middle) < high(cross)));
    return reduce_plus_radix(join(low(bottom), low(middle)), top);
}

// Takes any word. Returns a word ≡ a².
//
// As `multiply_plus(a, a, MINUS_RADIX)`, with half of the addend in each cross product. What
// `middle` adds to `cross` passes φ² − φ only for a = 2^64 − 1. There the high halves are φ − 3
// and φ − 2, so the compare still sees the carry.
fn square(a: Quad) -> Quad {
    let bottom = product(a.lo, a.lo) + Wide(MINUS_RADIX.lo);
    let cross = product(a.lo, a.hi) + Wide(MINUS_RADIX.hi / 2u);
    let middle = cross + Wide(high(bottom)) + cross;
    let top = product(a.hi, a.hi) + join(high(middle), flag(high(middle) < high(cross)));
    return reduce_plus_radix(join(low(bottom), low(middle)), top);
}

// Takes any two words. Returns a word ≡ a·b.
fn multiply(a: Quad, b: Quad) -> Quad {
    return multiply_plus(a, b, MINUS_RADIX);
}
