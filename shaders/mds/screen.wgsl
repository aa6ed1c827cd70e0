// Rules out nearly every hash that is over a threshold, before its last MDS and for sixteen
// 32-bit multiplies. Lane 4 is a hash's most significant element.

// Lane 4's row of the matrix.
const ROW_0 = vec4<u32>(COLUMN_1.x, COLUMN_0.wzy);
const ROW_1 = vec4<u32>(COLUMN_0.x, COLUMN_3.wzy);
const ROW_2 = vec4<u32>(COLUMN_3.x, COLUMN_2.wzy);
const ROW_3 = vec4<u32>(COLUMN_2.x, COLUMN_1.wzy);

const SCREEN_MARGIN: u32 = COLUMN_SUM + 2;

// Takes any words. It is true if the canonical value v of lane 4 of `mds(s)` has a high half of at
// most h. It is also true for about one in 8,000 of the other states.
//
// Let a and b be the row's exact products with the low and the high halves, so that the lane's word
// is a + φ·b. Write b = b0 + φ·b1, and a + b = t0 + φ·t1. The wrapping sum below is t0. Then
//     v ≡ (a + φ·b) / φ² ≡ b − φ·(a + b) ≡ (b0 + t1) − φ·(t0 + t1 − b1),
// and so −φ·t0 ≡ w, where w = v + φ·(t1 − b1) − (b0 + t1).
//
// t1 − b1 is in [0, COLUMN_SUM] and b0 + t1 is in [0, 2φ), so w is in (−2φ, φ·(h + 1 + COLUMN_SUM)).
// If w is −φ·t0, then t0 is 0 or 1. If it is p − φ·t0, then φ − 1 − t0 is at most h + COLUMN_SUM.
// Either way 1 − t0, wrapped, is at most h + SCREEN_MARGIN. A larger w needs an h so near to φ that
// the limit below is φ − 1.
fn passes_screen(s: State, h: u32) -> bool {
    let terms = ROW_0 * (s[0].lo + s[0].hi) + ROW_1 * (s[1].lo + s[1].hi)
        + ROW_2 * (s[2].lo + s[2].hi) + ROW_3 * (s[3].lo + s[3].hi);
    let t0 = terms.x + terms.y + terms.z + terms.w;
    return 1u - t0 <= min(h, ~SCREEN_MARGIN) + SCREEN_MARGIN;
}
