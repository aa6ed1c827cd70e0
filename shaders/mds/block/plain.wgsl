// Each block file defines `block`, for `wrapping.wgsl`. This one takes sixteen multiplies.

// Returns start + a 4 × 4 block times x. Entry (i, j) is column[i − j]. For a negative index,
// `before` holds the four entries that precede the column.
fn block(column: vec4<u32>, before: vec4<u32>, x: vec4<u32>, start: vec4<u32>) -> vec4<u32> {
    return start + column * x.x + vec4(before.w, column.xyz) * x.y
        + vec4(before.zw, column.xy) * x.z + vec4(before.yzw, column.x) * x.w;
}
