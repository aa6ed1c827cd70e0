// Hashes each digest with each of a list of siblings on its right, and lists the hits.
//
// The first round's S-boxes act on each lane alone, and its MDS is linear. So the state after that
// round is a sum of two parts: the digest's, which a thread makes once, and the sibling's, which
// the host has made. Each guess then takes only the other rounds.
//
// The program is that of `hash_pair(digest, zero)`. The S-box maps zero to zero, so its first round
// gives just the digest's part, with the constants in it.
//
// A layer is the workgroups that have the same z. Each layer of the dispatch takes an equal run of
// the siblings, and the last layer takes what is left.

struct SiblingParts {
    // Reduced words.
    states: array<State, SIBLINGS_AT_ONCE>,
}

@group(0) @binding(4) var<uniform> parts: SiblingParts;

// Takes any words, and returns words that may be unreduced.
fn after_first_round(digests_part: State, sibling: u32) -> State {
    return State(
        add_reduced(digests_part[0], parts.states[sibling][0]),
        add_reduced(digests_part[1], parts.states[sibling][1]),
        add_reduced(digests_part[2], parts.states[sibling][2]),
        add_reduced(digests_part[3], parts.states[sibling][3]),
    );
}

fn judge(hash: State, item: u32, sibling: u32, is_probe: bool) {
    if item < job.ticket.count && is_hit(hash) {
        list_hit(sibling * job.ticket.count + item);
    }
    if is_probe {
        report.receipt.after = digest_words(hash);
    }
}

// The loop has barriers, so a browser must see that all threads leave it together. Its end depends
// on `group`, but a browser assumes that every field of an `Invocation` differs between threads. So
// the built-in values are separate parameters here.
@compute @workgroup_size(WORKGROUP_SIZE)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let at = Invocation(group, groups, thread);
    fill_byte_map(at.thread);
    let item = item_of(at);
    let digests_part = mds(substitute(input_of(item), program.rounds[0].keys, 1u | LANE_4_LIVE));

    var sibling = group.z * job.siblings_per_layer;
    let end = min(sibling + job.siblings_per_layer, job.sibling_count);
    var round = 1u;
    var s: State;

    // One flat loop over the siblings and their rounds keeps one copy of the S-boxes. A sibling's
    // part is loaded only inside the loop. If it is loaded before, AMD's LLVM runs out of scalar
    // registers for it.
    loop {
        if round == 1u {
            s = after_first_round(digests_part, sibling);
        } else {
            s = mds(s);
        }
        s = substitute(s, round, ALL_LIVE);
        round++;
        if LOCKSTEP {
            workgroupBarrier();
        }
        if round >= program.length {
            // This copy of the MDS runs so seldom that it takes no room in the instruction cache.
            let is_probe = item == job.ticket.probe && sibling == job.probe_sibling;
            if is_probe || passes_screen(s, job.threshold[1].hi.x) {
                judge(mds(s), item, sibling, is_probe);
            }
            sibling++;
            if sibling >= end {
                break;
            }
            round = 1u;
        }
    }
    sign_receipt(at);
}
