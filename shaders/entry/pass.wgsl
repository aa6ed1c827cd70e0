// What the batch entry points share: one pass over items in buffers.
// Buffers hold Montgomery words as (low, high). Positions count words from a binding's start.

// The flags of `sponge.wgsl`. A sponge starts as zeros unless RESUME or FIXED_LENGTH is set.
const RESUME = 1u; // the sponge starts from its entry in `states`
const FIXED_LENGTH = 2u; // the sponge starts with ones in its capacity
const PAD = 4u; // the input ends in this pass, and takes its padding
const SUSPEND = 8u; // the sponge is saved to `states`, and gives no digest
const RAGGED = 16u; // the input begins with `count` + 1 positions, which bound the items
const EXTENSION = 32u; // a column's cell has three words, not one
// Digests go to `input`, since one place of a buffer must not be writable through two bindings.
const IN_PLACE = 64u;

// The host keeps every word that these numbers reach within its binding.
struct PassJob {
    ticket: Ticket,
    flags: u32,
    // Where item 0 lies in each buffer.
    input: u32,
    output: u32,
    states: u32,
    // The words that each item absorbs, and the lane that takes the first. With lane 10 and no
    // words, a full state is permuted once.
    length: u32,
    lane: u32,
    // The words from the start of one item to the next, and the words to skip between two cells of
    // one item. The gap is zero unless the table is column-major.
    item_stride: u32,
    cell_gap: u32,
    // Where the probe's result lies, in the buffer that takes the results.
    probe_result: u32,
}

struct PassReport {
    receipt: Receipt,
}

@group(0) @binding(1) var<uniform> job: PassJob;
@group(0) @binding(2) var<storage, read_write> report: PassReport;
@group(0) @binding(3) var<storage, read_write> input: array<vec2<u32>>;
@group(0) @binding(4) var<storage, read_write> output: array<vec2<u32>>;

fn has(flags: u32) -> bool {
    return (job.flags & flags) != 0u;
}

fn store_digest(item: u32, s: State) {
    let words = digest_words(s);
    let at = job.output + 5u * item;
    if has(IN_PLACE) {
        input[at] = words[0];
        input[at + 1u] = words[1];
        input[at + 2u] = words[2];
        input[at + 3u] = words[3];
        input[at + 4u] = words[4];
    } else {
        output[at] = words[0];
        output[at + 1u] = words[1];
        output[at + 2u] = words[2];
        output[at + 3u] = words[3];
        output[at + 4u] = words[4];
    }
}

// Reads the probe's result back from the buffer into the receipt, to show that it was stored. The
// host gives its position separately from `job.output`, so a compiler cannot replace the load with
// the words that it meant to store.
fn note_stored_digest() {
    let at = job.probe_result;
    if has(IN_PLACE) {
        report.receipt.stored = array(input[at], input[at + 1u], input[at + 2u], input[at + 3u], input[at + 4u]);
    } else {
        report.receipt.stored = array(output[at], output[at + 1u], output[at + 2u], output[at + 3u], output[at + 4u]);
    }
}
