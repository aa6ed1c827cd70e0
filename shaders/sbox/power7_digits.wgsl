// The S-box of lanes 4–15, for `field/digits.wgsl`. It keeps the contract of `power7.wgsl`.

// In that field, a product divided by φ or φ² is cheaper than the plain product. x³ and x⁴ each
// come out divided by φ³ ≡ −1, so the two signs cancel in their product.
fn power7_plus(x: Quad, key: Quad) -> Quad {
    let x2 = square_over_phi(x);
    return multiply_plus(multiply_over_radix(x2, x), square_over_phi(x2), key);
}
