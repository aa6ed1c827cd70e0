// What other shaders may call. A word is a Montgomery word as (low, high). Each function takes
// any words and returns reduced ones.

// Every thread of the workgroup calls this once, in uniform control flow, before it hashes.
// `thread` is its `local_invocation_index`, and `threads` is the size of the workgroup.
fn tip5_init(thread: u32, threads: u32) {
    WORKGROUP_SIZE = threads;
    fill_byte_map(thread);
}

// The word of a number below 2^64.
fn tip5_from_value(value: vec2<u32>) -> vec2<u32> {
    return first_word(montgomery(four_of(value)));
}

// The canonical value of a word.
fn tip5_value(word: vec2<u32>) -> vec2<u32> {
    return first_word(canonical(four_of(word)));
}

// The word of the sum of two elements.
fn tip5_add(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return first_word(reduced(add(four_of(a), four_of(b))));
}

// The word of a − b.
fn tip5_subtract(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return first_word(reduced(subtract(four_of(a), four_of(b))));
}

// The word of the product of two elements. Each word carries a factor of φ², and `canonical`
// takes one of them away.
fn tip5_multiply(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return first_word(canonical(multiply(four_of(a), four_of(b))));
}

// The permutation. Each place that calls it gets a copy of its code, and two copies overflow a
// GPU's instruction cache.
fn tip5_permute(x: array<vec2<u32>, 16>) -> array<vec2<u32>, 16> {
    var s = State(
        quad_of(x[0], x[1], x[2], x[3]),
        quad_of(x[4], x[5], x[6], x[7]),
        quad_of(x[8], x[9], x[10], x[11]),
        quad_of(x[12], x[13], x[14], x[15]),
    );
    // The hidden zero keeps the compiler from unrolling the loop, so there is one copy of the
    // round. It also keeps the branch below, which is always taken. With no branch, DXC works for
    // minutes.
    let rounds = ROUNDS + hidden_zero();
    for (var round = 0u; round < rounds; round++) {
        if round < ROUNDS {
            let k = round_keys(round);
            s = State(look_up_plus(s[0], k[0]), power7_plus(s[1], k[1]), power7_plus(s[2], k[2]), power7_plus(s[3], k[3]));
        }
        s = mds(s);
    }
    let a = unpack(s[0]);
    let b = unpack(s[1]);
    let c = unpack(s[2]);
    let d = unpack(s[3]);
    return array(a[0], a[1], a[2], a[3], b[0], b[1], b[2], b[3], c[0], c[1], c[2], c[3], d[0], d[1], d[2], d[3]);
}

// The hash of two digests. It calls `tip5_permute`.
fn tip5_hash_pair(l: array<vec2<u32>, 5>, r: array<vec2<u32>, 5>) -> array<vec2<u32>, 5> {
    let one = vec2(0xffffffffu, 0u);
    let x = tip5_permute(array(l[0], l[1], l[2], l[3], l[4], r[0], r[1], r[2], r[3], r[4], one, one, one, one, one, one));
    return array(x[0], x[1], x[2], x[3], x[4]);
}

fn four_of(word: vec2<u32>) -> Quad {
    return Quad(word.xxxx, word.yyyy);
}

fn first_word(words: Quad) -> vec2<u32> {
    return vec2(words.lo.x, words.hi.x);
}

fn unpack(words: Quad) -> array<vec2<u32>, 4> {
    let x = reduced(words);
    return array(vec2(x.lo.x, x.hi.x), vec2(x.lo.y, x.hi.y), vec2(x.lo.z, x.hi.z), vec2(x.lo.w, x.hi.w));
}

// `sbox/lookup.wgsl` reads this. Here the caller chooses the size, so `tip5_init` sets it.
var<private> WORKGROUP_SIZE: u32;
