// The dot product of each vector with each list of weights. A workgroup takes four of each.

struct Params {
    // At most 2^14.
    length: u32,
    first_vector: u32,
    vector_count: u32,
    // A multiple of four.
    list_count: u32,
}

const THREADS = 64u;

alias Four = array<Word, 4>;

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> vectors: array<Word>;
@group(0) @binding(2) var<storage, read> weights: array<Word>;
// A row for each vector.
@group(0) @binding(3) var<storage, read_write> dots: array<Word>;

var<workgroup> partial: array<array<Four, 4>, THREADS>;

// A sum of products that has not been reduced: low + 2^22·middle + 2^44·high.
// Each product adds under 2^55 to a part. A thread has at most 2^14 / 64 of them, so a part stays
// below 2^63, which is below p.
struct Tally {
    low: vec2<u32>,
    middle: vec2<u32>,
    high: vec2<u32>,
}

alias Tallies = array<Tally, 4>;

// A word in pieces of 22 bits.
fn pieces(x: Word) -> vec3<u32> {
    return vec3(x.x, (x.x >> 22u) | (x.y << 10u), x.y >> 12u) & vec3(0x3fffffu);
}

// x·w is x·w.x + (φ·x)·w.y. This takes the pieces of x and of φ·x.
fn plus_product(t: Tally, x: vec3<u32>, shifted: vec3<u32>, w: Word) -> Tally {
    return Tally(
        plus_short_product(plus_short_product(t.low, x.x, w.x), shifted.x, w.y),
        plus_short_product(plus_short_product(t.middle, x.y, w.x), shifted.y, w.y),
        plus_short_product(plus_short_product(t.high, x.z, w.x), shifted.z, w.y),
    );
}

fn plus_products(t: Tallies, word: Word, w: Four) -> Tallies {
    let x = pieces(word);
    // φ·word is φ·word.x + (φ − 1)·word.y, and both terms are below p.
    let shifted = pieces(add(Word(0u, word.x), minus(Word(0u, word.y), Word(word.y, 0u))));
    return Tallies(
        plus_product(t[0], x, shifted, w[0]),
        plus_product(t[1], x, shifted, w[1]),
        plus_product(t[2], x, shifted, w[2]),
        plus_product(t[3], x, shifted, w[3]),
    );
}

// `multiply` divides by φ², which is what a product of two words still needs.
fn reduced(t: Tally) -> Word {
    let upper = add(multiply(t.middle, Word(1u << 22u, 0u)), multiply(t.high, Word(0u, 1u << 12u)));
    return add(multiply(t.low, Word(1u, 0u)), upper);
}

fn all_reduced(t: Tallies) -> Four {
    return Four(reduced(t[0]), reduced(t[1]), reduced(t[2]), reduced(t[3]));
}

// Past the last vector it repeats that one.
fn entry(vector: u32, i: u32) -> Word {
    return vectors[min(vector, params.vector_count - 1u) * params.length + i];
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let list = 4u * group.x;
    let vector = params.first_vector + 4u * group.y;
    var sums: array<Tallies, 4>;
    for (var i = thread; i < params.length; i += THREADS) {
        let at = list * params.length + i;
        let w = Four(weights[at], weights[at + params.length], weights[at + 2u * params.length], weights[at + 3u * params.length]);
        sums[0] = plus_products(sums[0], entry(vector, i), w);
        sums[1] = plus_products(sums[1], entry(vector + 1u, i), w);
        sums[2] = plus_products(sums[2], entry(vector + 2u, i), w);
        sums[3] = plus_products(sums[3], entry(vector + 3u, i), w);
    }
    let busy_threads = min(params.length, THREADS);
    if thread < busy_threads {
        partial[thread][0] = all_reduced(sums[0]);
        partial[thread][1] = all_reduced(sums[1]);
        partial[thread][2] = all_reduced(sums[2]);
        partial[thread][3] = all_reduced(sums[3]);
    }
    workgroupBarrier();
    let v = thread / 4u;
    if v < 4u && vector + v < params.vector_count {
        var sum = ZERO;
        for (var i = 0u; i < busy_threads; i++) {
            sum = add(sum, partial[i][v][thread % 4u]);
        }
        dots[(vector + v) * params.list_count + list + thread % 4u] = sum;
    }
}
