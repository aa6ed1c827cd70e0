// Part of one level of a Merkle tree, from the level below.

struct Job {
    first: u32,
    end: u32,
}

@group(0) @binding(0) var<uniform> job: Job;
@group(0) @binding(1) var<storage, read> children: array<array<vec2<u32>, 5>>;
@group(0) @binding(2) var<storage, read_write> parents: array<array<vec2<u32>, 5>>;

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    tip5_init(thread, 128u);
    let node = job.first + id.x;
    if node < job.end {
        parents[node] = tip5_hash_pair(children[2u * node], children[2u * node + 1u]);
    }
}
