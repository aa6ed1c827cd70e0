// The dot product of each vector with each list of weights. A workgroup takes four vectors and four
// lists, and each of its threads sums every 64th term of those sixteen products.
//
// A vector is a block of a column's coefficients, and a list holds powers of a point.
// `polynomials/evaluate.rs` explains both.

struct Params {
    // The words of each vector and each list.
    length: u32,
    // The first vector of this dispatch.
    first_vector: u32,
    // The vectors of all dispatches together.
    vector_count: u32,
    // The lists of weights: a multiple of four.
    list_count: u32,
}

const THREADS = 64u;

alias Four = array<Word, 4>;

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> vectors: array<Word>;
@group(0) @binding(2) var<storage, read> weights: array<Word>;
// A row for each vector, with its product with each list.
@group(0) @binding(3) var<storage, read_write> dots: array<Word>;

var<workgroup> partial: array<array<Four, 4>, THREADS>;

fn plus_products(sums: Four, x: Word, w: Four) -> Four {
    return Four(
        add(sums[0], multiply(x, w[0])),
        add(sums[1], multiply(x, w[1])),
        add(sums[2], multiply(x, w[2])),
        add(sums[3], multiply(x, w[3])),
    );
}

// Word i of a vector. For a vector past the last it reads the last, and that sum is not stored.
fn entry(vector: u32, i: u32) -> Word {
    return vectors[min(vector, params.vector_count - 1u) * params.length + i];
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let list = 4u * group.x;
    let vector = params.first_vector + 4u * group.y;
    var sums: array<Four, 4>;
    for (var i = thread; i < params.length; i += THREADS) {
        let at = list * params.length + i;
        let w = Four(weights[at], weights[at + params.length], weights[at + 2u * params.length], weights[at + 3u * params.length]);
        sums[0] = plus_products(sums[0], entry(vector, i), w);
        sums[1] = plus_products(sums[1], entry(vector + 1u, i), w);
        sums[2] = plus_products(sums[2], entry(vector + 2u, i), w);
        sums[3] = plus_products(sums[3], entry(vector + 3u, i), w);
    }
    partial[thread] = sums;
    workgroupBarrier();
    // The first sixteen threads each add up one product from all the threads' partial sums.
    let v = thread / 4u;
    if v < 4u && vector + v < params.vector_count {
        var sum = ZERO;
        for (var i = 0u; i < min(params.length, THREADS); i++) {
            sum = add(sum, partial[i][v][thread % 4u]);
        }
        dots[(vector + v) * params.list_count + list + thread % 4u] = sum;
    }
}
