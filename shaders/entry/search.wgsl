// Hashes a run of counters, or the digests of a table. It lists the hashes that are at or under a
// threshold, or else keeps them all in a table, for other dispatches to go on from.

// In place of a table's position.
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
    // A hit is listed as this plus its item, so that several dispatches can share the list.
    first_guess: u32,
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
    // Each weight outdoes all those before it.
    return dot(compare(hash[0], job.threshold[0]), vec4(1, 2, 4, 8)) <= 0;
}

fn input_of(item: u32) -> State {
    if job.source == NO_TABLE {
        let first = job.nonce[0];
        let counter_lo = first.lo + item;
        let counter = montgomery(Quad(counter_lo, first.hi + flag(counter_lo < first.lo)));
        return State(choose(first, counter, vec4(true, false, false, false)), job.nonce[1], Quad(), Quad());
    }
    // Threads past the end hash the last digest again, since the chain has barriers.
    let at = job.source + 5u * min(item, job.ticket.count - 1u);
    return State(
        quad_of(memory.tables[at], memory.tables[at + 1u], memory.tables[at + 2u], memory.tables[at + 3u]),
        quad_of(memory.tables[at + 4u], vec2(0u), vec2(0u), vec2(0u)),
        Quad(),
        Quad(),
    );
}

fn keep(item: u32, words: array<vec2<u32>, 5>) {
    let at = job.destination + 5u * item;
    memory.tables[at] = words[0];
    memory.tables[at + 1u] = words[1];
    memory.tables[at + 2u] = words[2];
    memory.tables[at + 3u] = words[3];
    memory.tables[at + 4u] = words[4];
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(at: Invocation) {
    fill_byte_map(at.thread);
    let item = item_of(at);
    let hash = run_chain(input_of(item), at.thread);

    if item < job.ticket.count && leads(at) {
        let words = digest_words(hash);
        if job.destination != NO_TABLE {
            keep(item, words);
        } else if is_hit(hash) {
            let slot = atomicAdd(&memory.hit_count, 1u);
            if slot < MAX_HITS {
                memory.hits[slot] = job.first_guess + item;
            }
        }
        if item == job.ticket.probe {
            report.receipt.after = words;
        }
    }
    sign_receipt(at);
}
