// The block of `plain.wgsl` in nine multiplies, for cards where a multiply costs four additions.

// A 2 × 2 Toeplitz matrix times x, in three multiplies. Its diagonals −1, 0 and 1 are t.
fn pair(t: vec3<u32>, x: vec2<u32>) -> vec2<u32> {
    return t.y * (x.x + x.y) + (t.xz - t.y) * x.yx;
}

// Splits the 4 × 4 block as `pair` splits its matrix, with 2 × 2 matrices in place of numbers.
fn block(column: vec4<u32>, before: vec4<u32>, x: vec4<u32>, start: vec4<u32>) -> vec4<u32> {
    let middle = vec3(before.w, column.xy);
    let both = pair(middle, x.xy + x.zw);
    return start + both.xyxy + vec4(pair(before.yzw - middle, x.zw), pair(column.yzw - middle, x.xy));
}
