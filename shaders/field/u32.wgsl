// Field multiplication in 32-bit integers alone. It runs everywhere.
// It follows `u64.wgsl`, with each wide product built from 16-bit halves.

const SIXTEEN = vec4(16u);
const LOW16 = vec4(0xffffu);

// a·b + c + d, which is at most φ² − 1. Each partial sum is a product of two 16-bit numbers plus
// two more, so it is at most 2^32 − 1.
fn product_plus(a: vec4<u32>, b: vec4<u32>, c: vec4<u32>, d: vec4<u32>) -> Quad {
    let bottom = (a & LOW16) * (b & LOW16) + (c & LOW16) + (d & LOW16);
    let left = (a >> SIXTEEN) * (b & LOW16) + (bottom >> SIXTEEN) + (c >> SIXTEEN);
    let right = (a & LOW16) * (b >> SIXTEEN) + (left & LOW16) + (d >> SIXTEEN);
    let top = (a >> SIXTEEN) * (b >> SIXTEEN) + (left >> SIXTEEN) + (right >> SIXTEEN);
    return Quad(a * b + c + d, top);
}

// Takes a 128-bit number z. Returns a word ≡ z + φ². The second term is in [0, φ² − φ].
fn reduce_plus_radix(lo: Quad, hi: Quad) -> Quad {
    return add_reduced(lo, Quad(~hi.hi - hi.lo, hi.lo - flag(~hi.hi < hi.lo)));
}

// Takes any three words. Returns a word ≡ a·b + c + φ².
fn multiply_plus(a: Quad, b: Quad, c: Quad) -> Quad {
    let bottom = product_plus(a.lo, b.lo, c.lo, ZEROS);
    let left = product_plus(a.lo, b.hi, bottom.hi, c.hi);
    let right = product_plus(a.hi, b.lo, left.lo, ZEROS);
    return reduce_plus_radix(Quad(bottom.lo, right.lo), product_plus(a.hi, b.hi, left.hi, right.hi));
}

// Takes any word. Returns a word ≡ a². `half` is half of the middle column, so it needs no carry.
fn square(a: Quad) -> Quad {
    let one = vec4(1u);
    let last = vec4(31u);
    let bottom = product_plus(a.lo, a.lo, MINUS_RADIX.lo, ZEROS);
    let half = product_plus(a.lo, a.hi, (bottom.hi >> one) + MINUS_RADIX.hi / 2u, ZEROS);
    let top = product_plus(a.hi, a.hi, half.hi << one, half.lo >> last);
    return reduce_plus_radix(
        Quad(bottom.lo, (half.lo << one) | (bottom.hi & one)),
        Quad(top.lo, top.hi + (half.hi >> last)),
    );
}

fn multiply(a: Quad, b: Quad) -> Quad {
    return multiply_plus(a, b, MINUS_RADIX);
}
