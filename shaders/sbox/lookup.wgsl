// The S-box of lanes 0–3: a map on each byte of the reduced word.

// Four copies of the byte map. Each has its values already shifted to one byte's place in a u32.
var<workgroup> byte_map: array<u32, 1024>;

// Every thread of the workgroup calls this once, in uniform control flow, before it hashes.
fn fill_byte_map(thread: u32) {
    for (var byte = thread; byte < 256u; byte += WORKGROUP_SIZE) {
        let image = (byte + 1u) * (byte + 1u) * (byte + 1u) % 257u - 1u;
        byte_map[byte] = image;
        byte_map[byte + 256u] = image << 8u;
        byte_map[byte + 512u] = image << 16u;
        byte_map[byte + 768u] = image << 24u;
    }
    workgroupBarrier();
}

// Returns zero, which a compiler cannot know. So it cannot unroll a loop that counts from here.
fn hidden_zero() -> u32 {
    return byte_map[0];
}

fn map_bytes(x: u32) -> u32 {
    return byte_map[x & 255u] | byte_map[256u + extractBits(x, 8u, 8u)]
        | byte_map[512u + extractBits(x, 16u, 8u)] | byte_map[768u + (x >> 24u)];
}

fn map_lanes(x: vec4<u32>) -> vec4<u32> {
    return vec4(map_bytes(x.x), map_bytes(x.y), map_bytes(x.z), map_bytes(x.w));
}

// Takes any word and a reduced word. Returns a word ≡ the S-box of x, plus the key.
fn look_up_plus(x: Quad, key: Quad) -> Quad {
    let word = reduced(x);
    return add_reduced(Quad(map_lanes(word.lo), map_lanes(word.hi)), key);
}
