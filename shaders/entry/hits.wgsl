// What the entry points of a search share: their job, their input, and the list of hits.

// As a job's source, this means that it hashes counters. As its destination, that it lists hits.
const NO_TABLE = 0xffffffffu;

struct SearchJob {
    // The first counter plus the count of items is at most p.
    ticket: Ticket,
    // Reduced Montgomery words in lanes 1–4. Lane 0 is the first counter, as a canonical value.
    nonce: array<Quad, 2>,
    // Canonical values in lanes 0–4.
    threshold: array<Quad, 2>,
    // Where the tables to read and to write begin, in words. The host keeps them in bounds.
    source: u32,
    destination: u32,
    // A hit is listed as this plus its place in the dispatch, so several dispatches can share the
    // list.
    first_guess: u32,
    // Only for `siblings.wgsl`: the number of siblings, how many of them one thread takes, and the
    // sibling whose hash the receipt holds. Every layer of the dispatch gets at least one sibling.
    sibling_count: u32,
    siblings_per_layer: u32,
    probe_sibling: u32,
}

struct SearchReport {
    receipt: Receipt,
}

struct SearchMemory {
    // All hits are counted, so the host can tell when the list was too short.
    hit_count: atomic<u32>,
    hits: array<u32, MAX_HITS>,
    // Digests, as five reduced words each.
    tables: array<vec2<u32>>,
}

@group(0) @binding(1) var<uniform> job: SearchJob;
@group(0) @binding(2) var<storage, read_write> report: SearchReport;
@group(0) @binding(3) var<storage, read_write> memory: SearchMemory;

// Per lane: −1, 0 or 1 as the word's canonical value is below, at or above the limit.
fn compare(words: Quad, limit: Quad) -> vec4<i32> {
    let value = canonical(words);
    let same_hi = value.hi == limit.hi;
    let a = select(value.hi, value.lo, same_hi);
    let b = select(limit.hi, limit.lo, same_hi);
    return vec4<i32>(a > b) - vec4<i32>(a < b);
}

fn is_hit(hash: State) -> bool {
    let top = compare(hash[1], job.threshold[1]).x;
    if top != 0 {
        return top < 0;
    }
    // Each weight exceeds the sum of those before it, so the highest lane that differs decides.
    return dot(compare(hash[0], job.threshold[0]), vec4(1, 2, 4, 8)) <= 0;
}

// An item's digest in lanes 0–4: the nonce with its counter, or its entry in the source table.
fn input_of(item: u32) -> State {
    if job.source == NO_TABLE {
        let first = job.nonce[0];
        let counter_lo = first.lo + item;
        let counter = montgomery(Quad(counter_lo, first.hi + flag(counter_lo < first.lo)));
        return State(choose(first, counter, vec4(true, false, false, false)), job.nonce[1], Quad(), Quad());
    }
    // Threads past the end hash the last digest again, since the rounds have barriers.
    let at = job.source + 5u * min(item, job.ticket.count - 1u);
    return State(
        quad_of(memory.tables[at], memory.tables[at + 1u], memory.tables[at + 2u], memory.tables[at + 3u]),
        quad_of(memory.tables[at + 4u], vec2(0u), vec2(0u), vec2(0u)),
        Quad(),
        Quad(),
    );
}

fn list_hit(guess: u32) {
    let slot = atomicAdd(&memory.hit_count, 1u);
    if slot < MAX_HITS {
        memory.hits[slot] = job.first_guess + guess;
    }
}
