// Field multiplication on 32 × 32 → 64-bit multiplies that never joins two halves into a 64-bit
// number, which costs AMD's compiler five cycles. Needs int64.
//
// A sum of 32-bit digits is taken in 64 bits. Its high half is then the carry, or −1 for a borrow.

// z0 + φ·z1 + φ²·z2 + φ³·z3.
struct Digits {
    z0: vec4<u32>,
    z1: vec4<u32>,
    z2: vec4<u32>,
    z3: vec4<u32>,
}

// Takes any three words. Returns a·b + c. Each sum is a product and at most two digits.
fn digits_of(a: Quad, b: Quad, c: Quad) -> Digits {
    let bottom = product(a.lo, b.lo) + Wide(c.lo);
    let left = product(a.lo, b.hi) + Wide(high(bottom));
    let right = product(a.hi, b.lo) + Wide(c.hi) + Wide(low(left));
    let top = product(a.hi, b.hi) + Wide(high(left)) + Wide(high(right));
    return Digits(low(bottom), low(right), low(top), high(top));
}

// Takes any three words. Returns a word ≡ a·b + c + φ².
//
// z + φ² ≡ (z0 + φ·z1) + t, with t = (φ − 1)·z2 + (φ − 1 − z3) in [0, φ² − φ].
fn multiply_plus(a: Quad, b: Quad, c: Quad) -> Quad {
    let z = digits_of(a, b, c);
    let lo = Wide(z.z0) + Wide(~z.z3) - Wide(z.z2);
    return unwrap(Quad(low(lo), z.z1 + z.z2 + high(lo)), z.z1);
}

// Takes any two words. Returns a word ≡ a·b.
fn multiply(a: Quad, b: Quad) -> Quad {
    return multiply_plus(a, b, MINUS_RADIX);
}

// Takes any two words. Returns a word ≡ a·b / φ².
//
// Let z0 + z1 = s + φ·e. Then z / φ² ≡ (z2 + φ·z3) − t, where t = φ·(s + e) − (z1 + e).
// If e is 0 then z1 ≤ s, and if it is 1 then s ≤ φ − 2. Either way s + e is a digit and t is in
// [0, φ² − φ], so one compare finds the borrow, and adding p then leaves a word.
fn multiply_over_radix(a: Quad, b: Quad) -> Quad {
    let z = digits_of(a, b, Quad());
    let s = Wide(z.z0) + Wide(z.z1);
    let lo = Wide(z.z2) + Wide(z.z1) + Wide(high(s));
    let hi = z.z3 + high(lo) - (low(s) + high(s));
    let borrowed = hi > z.z3;
    return Quad(low(lo) + flag(borrowed), hi - flag(borrowed & (low(lo) != ONES)));
}

// Takes any word. Returns a word ≡ a² / φ.
//
// z / φ ≡ z1 + φ·z2 − (φ − 1)·(z0 − z3). Let z0 − z3 = d − φ·e and z2 − d = h − φ·k, for digits d
// and h and borrows e and k. Then z / φ ≡ (z1 + v) + φ·(h − k), where v = d − e + k.
//
// v is a digit. It would be −1 only if z0 = z3 − φ, and φ only if z0 = φ − 1, which no square is
// modulo 4. With c the carry of z1 + v, so is h − k + c. If k is 1 then h ≥ 1. If k is 0 and h is
// φ − 1, then d, v and c are 0.
fn square_over_phi(a: Quad) -> Quad {
    let z = digits_of(a, a, Quad());
    let d = Wide(z.z0) - Wide(z.z3);
    let hi = Wide(z.z2) - Wide(low(d));
    let lo = Wide(z.z1) + Wide(low(d) + high(d) - high(hi));
    return Quad(low(lo), low(hi) + high(hi) + high(lo));
}
