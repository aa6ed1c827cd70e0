// Hashes a run of counters, or the digests of a table. It either lists the hashes that are at or
// under a threshold, or stores all the hashes in a table, as the input of later dispatches.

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
            list_hit(item);
        }
        if item == job.ticket.probe {
            report.receipt.after = words;
        }
    }
    sign_receipt(at);
}
