// Four 64-bit numbers, for the fields that need int64.

alias Wide = vec4<u64>;

fn low(x: Wide) -> vec4<u32> {
    return vec4<u32>(x);
}

// The high halves. It shifts lane by lane, because Metal has no shift of 64-bit vectors by 32-bit
// ones.
fn high(x: Wide) -> vec4<u32> {
    return vec4<u32>(Wide(x.x >> 32u, x.y >> 32u, x.z >> 32u, x.w >> 32u));
}

fn split(x: Wide) -> Quad {
    return Quad(low(x), high(x));
}

// The full products. Each is at most (φ − 1)², which leaves room to add two 32-bit numbers.
fn product(a: vec4<u32>, b: vec4<u32>) -> Wide {
    return Wide(a) * Wide(b);
}
