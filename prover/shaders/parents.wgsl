// Hashes some nodes of one level of a Merkle tree, from the level below. A node is a row of a
// matrix, and a thread makes one.

struct Params {
    // This dispatch makes the nodes from `first` up to but not including `end`.
    first: u32,
    end: u32,
    // The nodes of the whole level, which is the height of `parents`.
    parent_count: u32,
    // 1 if each parent's children are the same row of two matrices.
    // 2 if they are neighbouring rows of one matrix, which is then bound twice.
    row_step: u32,
    // The words of a child that are stored: 5, or 3 if its last two are zeros.
    child_width: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> lefts: array<Word>;
@group(0) @binding(2) var<storage, read> rights: array<Word>;
@group(0) @binding(3) var<storage, read_write> parents: array<Word>;

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    tip5_init(thread, 128u);
    let node = params.first + id.x;
    if node < params.end {
        let h = params.row_step * params.parent_count;
        let l = params.row_step * node;
        let r = l + params.row_step - 1u;
        var left = array<vec2<u32>, 5>(lefts[l], lefts[l + h], lefts[l + 2u * h], ZERO, ZERO);
        var right = array<vec2<u32>, 5>(rights[r], rights[r + h], rights[r + 2u * h], ZERO, ZERO);
        if params.child_width == 5u {
            left[3] = lefts[l + 3u * h];
            left[4] = lefts[l + 4u * h];
            right[3] = rights[r + 3u * h];
            right[4] = rights[r + 4u * h];
        }
        let digest = tip5_hash_pair(left, right);
        parents[node] = digest[0];
        parents[node + params.parent_count] = digest[1];
        parents[node + 2u * params.parent_count] = digest[2];
        parents[node + 3u * params.parent_count] = digest[3];
        parents[node + 4u * params.parent_count] = digest[4];
    }
}
