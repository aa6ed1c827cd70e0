// Hashes the nonces of a run of counters, and lists those at or under a threshold.

struct SearchJob {
    // The first counter plus the count of items is at most p.
    ticket: Ticket,
    // Reduced Montgomery words in lanes 1–4. Lane 0 is the first counter, as a canonical value.
    nonce: array<Quad, 2>,
    // Canonical values in lanes 0–4.
    threshold: array<Quad, 2>,
}

struct SearchReport {
    receipt: Receipt,
    // All hits are counted, so the host can tell when the list was too short.
    hit_count: atomic<u32>,
    hits: array<u32, MAX_HITS>,
}

@group(0) @binding(1) var<uniform> job: SearchJob;
@group(0) @binding(2) var<storage, read_write> report: SearchReport;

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

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(at: Invocation) {
    fill_byte_map(at.thread);
    let item = item_of(at);
    let first = job.nonce[0];
    let counter_lo = first.lo + item;
    let counter = montgomery(Quad(counter_lo, first.hi + flag(counter_lo < first.lo)));
    let nonce = State(choose(first, counter, vec4(true, false, false, false)), job.nonce[1], Quad(), Quad());
    let hash = run_chain(nonce, at.thread);

    if item < job.ticket.count && leads(at) {
        if is_hit(hash) {
            let slot = atomicAdd(&report.hit_count, 1u);
            if slot < MAX_HITS {
                report.hits[slot] = item;
            }
        }
        if item == job.ticket.probe {
            report.receipt.after = digest_words(hash);
        }
    }
    sign_receipt(at);
}
