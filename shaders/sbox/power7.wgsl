// The S-box of lanes 4–15, for a field with `square` and `multiply_plus`.

// Takes any word and a reduced word. Returns a word ≡ x^7 + key + φ².
// φ^12 ≡ 1, so the seventh power of a Montgomery word is the seventh power's Montgomery word.
fn power7_plus(x: Quad, key: Quad) -> Quad {
    let x2 = square(x);
    return multiply_plus(multiply(x2, x), square(x2), key);
}
