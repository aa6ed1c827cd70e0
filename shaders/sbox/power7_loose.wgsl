// The S-box of lanes 4–15, for `field/u32_f32.wgsl`. It keeps the contract of `power7.wgsl`.

// The powers stay in the form `Loose` between products. A product needs the sum of its second
// factor's halves, and only x and x³ are ever that factor, so only two sums are computed. The
// last product's nudge adds φ − 1 ≡ φ², as the contract requires.
fn power7_plus(word: Quad, key: Quad) -> Quad {
    let x = loose_of(word);
    let x3 = multiply_loose(multiply_loose(x, x), x);
    return word_of(multiply_loose_plus(multiply_loose(x3, x3), x, key, vec2(-1, 1)));
}
