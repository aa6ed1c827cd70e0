// The functions of `int64.wgsl`, for devices that have only 32-bit integers. That file says what
// each returns.

// a·b + c + d, which is at most 2^64 − 1. Each partial sum is a product of two 16-bit numbers plus
// two more, so it is at most 2^32 − 1.
fn product_plus(a: u32, b: u32, c: u32, d: u32) -> vec2<u32> {
    let bottom = (a & 0xffffu) * (b & 0xffffu) + (c & 0xffffu) + (d & 0xffffu);
    let left = (a >> 16u) * (b & 0xffffu) + (bottom >> 16u) + (c >> 16u);
    let right = (a & 0xffffu) * (b >> 16u) + (left & 0xffffu) + (d >> 16u);
    return vec2(a * b + c + d, (a >> 16u) * (b >> 16u) + (left >> 16u) + (right >> 16u));
}

fn product(a: vec2<u32>, b: vec2<u32>) -> vec4<u32> {
    let bottom = product_plus(a.x, b.x, 0u, 0u);
    let left = product_plus(a.x, b.y, bottom.y, 0u);
    let right = product_plus(a.y, b.x, left.x, 0u);
    return vec4(bottom.x, right.x, product_plus(a.y, b.y, left.y, right.y));
}

fn carried_sum(a: u32, b: u32) -> vec2<u32> {
    return vec2(a + b, u32(a + b < a));
}

fn minus(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return vec2(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

fn is_less(a: vec2<u32>, b: vec2<u32>) -> bool {
    return select(a.y < b.y, a.x < b.x, a.y == b.y);
}
