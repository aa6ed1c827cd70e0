// Takes each row of one coset ten or more columns further through its sponge.
// A sponge overwrites its rate, so only the six words of capacity last between dispatches.

struct Job {
    height: u32,
    width: u32,
    // The permutations: width / 10, and one more for the padding if these are the last columns.
    permutations: u32,
    is_first: u32,
    coset: u32,
}

const COSETS = 8u;

@group(0) @binding(0) var<uniform> job: Job;
@group(0) @binding(1) var<storage, read> cells: array<Word>;
@group(0) @binding(2) var<storage, read_write> capacity: array<Word>;
@group(0) @binding(3) var<storage, read_write> leaves: array<Word>;

fn padded(column: u32, row: u32) -> Word {
    if column < job.width {
        return cells[column * job.height + row];
    }
    return select(ZERO, ONE, column == job.width);
}

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    tip5_init(thread, 128u);
    let row = id.x;
    let h = job.height;
    var s: array<vec2<u32>, 16>;
    if job.is_first == 0u {
        s[10] = capacity[row];
        s[11] = capacity[row + h];
        s[12] = capacity[row + 2u * h];
        s[13] = capacity[row + 3u * h];
        s[14] = capacity[row + 4u * h];
        s[15] = capacity[row + 5u * h];
    }
    for (var c = 0u; c < 10u * job.permutations; c += 10u) {
        s = tip5_permute(array<vec2<u32>, 16>(
            padded(c, row), padded(c + 1u, row), padded(c + 2u, row), padded(c + 3u, row), padded(c + 4u, row),
            padded(c + 5u, row), padded(c + 6u, row), padded(c + 7u, row), padded(c + 8u, row), padded(c + 9u, row),
            s[10], s[11], s[12], s[13], s[14], s[15],
        ));
    }
    if 10u * job.permutations > job.width {
        let at = 5u * (COSETS * row + job.coset);
        leaves[at] = s[0];
        leaves[at + 1u] = s[1];
        leaves[at + 2u] = s[2];
        leaves[at + 3u] = s[3];
        leaves[at + 4u] = s[4];
    } else {
        capacity[row] = s[10];
        capacity[row + h] = s[11];
        capacity[row + 2u * h] = s[12];
        capacity[row + 3u * h] = s[13];
        capacity[row + 4u * h] = s[14];
        capacity[row + 5u * h] = s[15];
    }
}
