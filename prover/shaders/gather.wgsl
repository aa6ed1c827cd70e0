// Picks listed rows out of a matrix, and lays them end to end. A thread moves one cell.

struct Params {
    source_height: u32,
    // How many of the source's first columns are picked.
    width: u32,
    // The entries of `rows`.
    row_count: u32,
    // The word of `destination` at which the first row goes.
    target_start: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
// The low half of each entry is the index of a row.
@group(0) @binding(1) var<storage, read> rows: array<vec2<u32>>;
@group(0) @binding(2) var<storage, read> source: array<Word>;
@group(0) @binding(3) var<storage, read_write> destination: array<Word>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let place = id.x;
    let column = id.y;
    if place < params.row_count {
        destination[params.target_start + place * params.width + column] =
            source[column * params.source_height + rows[place].x];
    }
}
