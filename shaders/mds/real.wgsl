// A 4 × 4 block of a convolution in floating point. The MDS file names the type `Real`.
// Entry (i, j) is column[i − j], and `before` holds the four entries before the column.

fn real_block_plus(column: Real, before: Real, x: Real, start: Real) -> Real {
    return real_block_tail(column, before, x, fma(column, x.xxxx, start));
}

fn real_block(column: Real, before: Real, x: Real) -> Real {
    return real_block_tail(column, before, x, column * x.xxxx);
}

fn real_block_tail(column: Real, before: Real, x: Real, first: Real) -> Real {
    let second = fma(vec4(before.w, column.xyz), x.yyyy, first);
    let third = fma(vec4(before.zw, column.xy), x.zzzz, second);
    return fma(vec4(before.yzw, column.x), x.wwww, third);
}
