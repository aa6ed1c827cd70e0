// Addition and subtraction of any words, the same in every field.

// Takes any two words. Returns a word ≡ a + b.
fn add(a: Quad, b: Quad) -> Quad {
    return add_reduced(a, reduced(b));
}

// Takes any two words. Returns a word ≡ a − b.
// With b reduced, p − b is in (0, p], and its low half borrows only if b's is over 1.
fn subtract(a: Quad, b: Quad) -> Quad {
    let y = reduced(b);
    return add(a, Quad(1u - y.lo, ONES - y.hi - flag(y.lo > vec4(1u))));
}
