// Sums of words in 32-bit arithmetic, for the fields that join no 64-bit numbers.
// `u64.wgsl` has the contracts, and says why one compare finds each carry.

// Takes x + t, wrapped, and the high half of x, for t ≤ φ² − φ. Returns a word ≡ x + t.
fn unwrap(sum: Quad, x_hi: vec4<u32>) -> Quad {
    let wrapped = sum.hi < x_hi;
    return Quad(sum.lo - flag(wrapped), sum.hi + flag(wrapped & (sum.lo != ZEROS)));
}

fn add_reduced(x: Quad, y: Quad) -> Quad {
    let lo = x.lo + y.lo;
    return unwrap(Quad(lo, x.hi + y.hi + flag(lo < x.lo)), x.hi);
}

fn fold(a: Quad, b: Quad) -> Quad {
    return unwrap(Quad(a.lo - b.hi, a.hi + b.hi + b.lo - flag(a.lo < b.hi)), b.lo);
}
