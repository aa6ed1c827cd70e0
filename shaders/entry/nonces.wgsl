// Hashes an array of nonces through a puzzle's chain.

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(at: Invocation) {
    fill_byte_map(at.thread);
    let item = item_of(at);
    // Threads past the end hash the last nonce again, since the chain has barriers.
    let first = job.input + 5u * min(item, job.ticket.count - 1u);
    let nonce = State(
        quad_of(input[first], input[first + 1u], input[first + 2u], input[first + 3u]),
        quad_of(input[first + 4u], vec2(0u), vec2(0u), vec2(0u)),
        Quad(),
        Quad(),
    );
    let hash = run_chain(nonce, at.thread);

    if item < job.ticket.count && leads(at) {
        store_digest(item, hash);
        if item == job.ticket.probe {
            report.receipt.after = digest_words(hash);
            note_stored_digest();
        }
    }
    sign_receipt(at);
}
