// The integer steps under `field.wgsl`, for devices with int64. Numbers are (low, high).

fn joined(x: vec2<u32>) -> u64 {
    return u64(x.x) | (u64(x.y) << 32u);
}

// Inserting all 32 bits changes nothing. It hides from NVIDIA's compiler that the halves come from
// a 64-bit number, which would make it emit 64 × 64-bit multiplies for them.
fn halves(x: u64) -> vec2<u32> {
    return vec2(insertBits(0u, u32(x), 0u, 32u), insertBits(0u, u32(x >> 32u), 0u, 32u));
}

// a·b + c + d, which is at most (2^32 − 1)² + 2·(2^32 − 1) = 2^64 − 1.
fn product_plus(a: u32, b: u32, c: u32, d: u32) -> vec2<u32> {
    return halves(u64(a) * u64(b) + u64(c) + u64(d));
}

// a − b modulo 2^64.
fn minus(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return halves(joined(a) - joined(b));
}

fn is_less(a: vec2<u32>, b: vec2<u32>) -> bool {
    return joined(a) < joined(b);
}
