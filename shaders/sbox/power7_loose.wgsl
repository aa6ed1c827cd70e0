// The S-box of lanes 4–15, for `field/u32_f32.wgsl`. It keeps the contract of `power7.wgsl`.

// The powers stay loose between products. Only x and x³ are ever the second factor, so only they
// pay for a sum of halves. The nudge is φ − 1 ≡ φ².
fn power7_plus(word: Quad, key: Quad) -> Quad {
    let x = loose_of(word);
    let x3 = multiply_loose(multiply_loose(x, x), x);
    return word_of(multiply_loose_plus(multiply_loose(x3, x3), x, key, vec2(-1, 1)));
}
