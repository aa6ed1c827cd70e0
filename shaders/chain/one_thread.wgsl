// `run_chain` with one thread for each hash.
//
// The loop is flat, tests at its end and branches only on data from the host. Compilers then keep
// one copy of the round, which is what fits the instruction cache.

// Moves lanes to where the link puts them, and zeroes the other lanes of the quads that they reach.
fn linked(s: State, link: u32) -> State {
    var out = s;
    if link == LINK_RIGHT {
        out[1] = Quad(vec4(0u, s[0].lo.xyz), vec4(0u, s[0].hi.xyz));
        out[2] = Quad(vec4(s[0].lo.w, s[1].lo.x, 0u, 0u), vec4(s[0].hi.w, s[1].hi.x, 0u, 0u));
    } else if link == LINK_CAPACITY {
        out[2] = Quad(vec4(0u, 0u, s[2].lo.zw), vec4(0u, 0u, s[2].hi.zw));
    }
    return out;
}

fn run_chain(nonce: State, thread: u32) -> State {
    var s = nonce;
    var index = 0u;
    var round = program.rounds[0];
    loop {
        s = mds(substitute(linked(s, round.link), round.keys, round.live));

        // A round whose code is too long for the instruction cache runs faster when all the threads
        // of a workgroup fetch that code together.
        if LOCKSTEP {
            workgroupBarrier();
        }
        // The next round is read before the branch, so that the load overlaps this round's MDS.
        index++;
        round = program.rounds[min(index, MAX_CHAIN_ROUNDS - 1u)];
        if index >= program.length {
            break;
        }
    }
    return s;
}
