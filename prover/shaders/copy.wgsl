// Copies cells between two views. A thread moves one cell.

// The fields of two of `View` in `gpu/matrix.rs`. The source is read from `source_first_row` on,
// and wraps round to row 0 at `source_height`. `rows` is the target's height.
struct Params {
    source_start: u32,
    source_column_step: u32,
    source_row_step: u32,
    source_first_row: u32,
    source_height: u32,
    target_start: u32,
    target_column_step: u32,
    target_row_step: u32,
    rows: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> source: array<Word>;
@group(0) @binding(2) var<storage, read_write> destination: array<Word>;

// Columns vary fastest among workgroups, so a row-major source is read from the cache.
@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let column = group.x;
    let row = group.y * 256u + thread;
    if row < params.rows {
        let source_row = (params.source_first_row + row) % params.source_height;
        destination[params.target_start + column * params.target_column_step + row * params.target_row_step] =
            source[params.source_start + column * params.source_column_step + source_row * params.source_row_step];
    }
}
