// The integer arithmetic that `field.wgsl` is built on, for devices with int64. A 64-bit number is
// passed as its halves, (low, high).

fn joined(x: vec2<u32>) -> u64 {
    return u64(x.x) | (u64(x.y) << 32u);
}

// Splits x into its halves. Inserting all 32 bits changes nothing. It hides from NVIDIA's compiler
// that the halves come from a 64-bit number, which would make it emit 64 × 64-bit multiplies for
// them.
fn halves(x: u64) -> vec2<u32> {
    return vec2(insertBits(0u, u32(x), 0u, 32u), insertBits(0u, u32(x >> 32u), 0u, 32u));
}

// The four 32-bit digits of a·b. Only `middle` can wrap. What it adds to `cross` is at most
// 2^64 − 2^32, so it has wrapped exactly when its high half is below that of `cross`.
fn product(a: vec2<u32>, b: vec2<u32>) -> vec4<u32> {
    let bottom = u64(a.x) * u64(b.x);
    let cross = u64(a.x) * u64(b.y);
    let middle = halves(u64(a.y) * u64(b.x) + cross + (bottom >> 32u));
    let top = u64(a.y) * u64(b.y) + joined(vec2(middle.y, u32(middle.y < u32(cross >> 32u))));
    return vec4(u32(bottom), middle.x, halves(top));
}

// a + b modulo 2^32, and the carry.
fn carried_sum(a: u32, b: u32) -> vec2<u32> {
    return halves(u64(a) + u64(b));
}

// a − b modulo 2^64.
fn minus(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return halves(joined(a) - joined(b));
}

fn is_less(a: vec2<u32>, b: vec2<u32>) -> bool {
    return joined(a) < joined(b);
}
