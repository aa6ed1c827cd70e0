// Feeds a group of columns to the Tip5 sponge of each row, on one coset. A thread takes one row.
//
// A sponge overwrites its ten words of rate with each input, so only its six words of capacity are
// kept between dispatches, in `sponges`. They begin as zeros. After the table's last columns, the
// row's digest replaces the first five of them.

struct Params {
    // The rows of `cells` and of `sponges`.
    height: u32,
    // The columns to absorb. It is a multiple of ten, unless they are the table's last.
    width: u32,
    // The permutations: width / 10, and one more for the padding if these are the last columns.
    permutations: u32,
    // The row of this dispatch's first thread.
    first_row: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> cells: array<Word>;
@group(0) @binding(2) var<storage, read_write> sponges: array<Word>;

// The row's cells, followed by the sponge's padding: a one, and then zeros.
fn padded(column: u32, row: u32) -> Word {
    if column < params.width {
        return cells[column * params.height + row];
    }
    return select(ZERO, ONE, column == params.width);
}

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    tip5_init(thread, 128u);
    let row = params.first_row + id.x;
    let h = params.height;
    var s: array<vec2<u32>, 16>;
    s[10] = sponges[row];
    s[11] = sponges[row + h];
    s[12] = sponges[row + 2u * h];
    s[13] = sponges[row + 3u * h];
    s[14] = sponges[row + 4u * h];
    s[15] = sponges[row + 5u * h];
    for (var c = 0u; c < 10u * params.permutations; c += 10u) {
        s = tip5_permute(array<vec2<u32>, 16>(
            padded(c, row), padded(c + 1u, row), padded(c + 2u, row), padded(c + 3u, row), padded(c + 4u, row),
            padded(c + 5u, row), padded(c + 6u, row), padded(c + 7u, row), padded(c + 8u, row), padded(c + 9u, row),
            s[10], s[11], s[12], s[13], s[14], s[15],
        ));
    }
    let is_last = 10u * params.permutations > params.width;
    sponges[row] = select(s[10], s[0], is_last);
    sponges[row + h] = select(s[11], s[1], is_last);
    sponges[row + 2u * h] = select(s[12], s[2], is_last);
    sponges[row + 3u * h] = select(s[13], s[3], is_last);
    sponges[row + 4u * h] = select(s[14], s[4], is_last);
    sponges[row + 5u * h] = s[15];
}
