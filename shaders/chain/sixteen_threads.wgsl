// `run_chain` with sixteen threads for each hash, one for each lane. It does more work in all, but
// a small batch ends sooner. Threads exchange their lanes through workgroup memory, so the subgroup
// size does not matter. Needs int64.

var<workgroup> board: array<vec2<u32>, WORKGROUP_SIZE>;

// Puts this thread's word on the board, for the others to read. All threads call it together.
fn post(thread: u32, word: Quad) {
    workgroupBarrier();
    board[thread] = vec2(word.lo.x, word.hi.x);
    workgroupBarrier();
}

// The words that four lanes of this thread's hash posted. Lanes count modulo 16.
fn posted(thread: u32, lanes: vec4<u32>) -> Quad {
    let at = (lanes & vec4(15u)) + (thread & ~15u);
    let words = array(board[at.x], board[at.y], board[at.z], board[at.w]);
    return Quad(
        vec4(words[0].x, words[1].x, words[2].x, words[3].x),
        vec4(words[0].y, words[1].y, words[2].y, words[3].y),
    );
}

// start + the dot product. Sixteen terms of 32 by 16 bits stay below 2^52.
fn dot_plus(x: vec4<u32>, column: vec4<u32>, start: u64) -> u64 {
    let terms = product(x, column);
    return start + terms.x + terms.y + terms.z + terms.w;
}

// This thread's lane of the MDS product of the posted words.
fn mds_lane(thread: u32) -> Quad {
    let back = thread - vec4(0u, 1u, 2u, 3u);
    let x = State(posted(thread, back), posted(thread, back - 4u), posted(thread, back - 8u), posted(thread, back - 12u));
    let lo = dot_plus(x[3].lo, COLUMN_3, dot_plus(x[2].lo, COLUMN_2, dot_plus(x[1].lo, COLUMN_1, dot_plus(x[0].lo, COLUMN_0, 0lu))));
    let hi = dot_plus(x[3].hi, COLUMN_3, dot_plus(x[2].hi, COLUMN_2, dot_plus(x[1].hi, COLUMN_1, dot_plus(x[0].hi, COLUMN_0, 0lu))));
    return fold(split(Wide(lo)), split(Wide(hi)));
}

// Fills a quad with one lane of x.
fn spread(x: Quad, lane: u32) -> Quad {
    return Quad(vec4(x.lo[lane % 4u]), vec4(x.hi[lane % 4u]));
}

fn run_chain(nonce: State, thread: u32) -> State {
    let lane = thread % 16u;
    let quad = lane / 4u;
    // A thread's word fills a quad, of which only the first lane is ever read.
    var word = choose(Quad(), spread(choose(nonce[0], nonce[1], vec4(quad == 1u)), lane), vec4(lane < 5u));
    for (var index = 0u; index < program.length; index++) {
        let round = program.rounds[index];
        if round.link == LINK_RIGHT {
            post(thread, word);
            word = posted(thread, vec4(lane - 5u));
        }
        let is_linked = round.link == LINK_STATE || round.link == LINK_LEFT + min(lane / 5u, 2u);
        word = choose(Quad(), word, vec4(is_linked));

        let key = spread(program.keys[round.keys][quad], lane);
        let image = choose(power7_plus(word, key), look_up_plus(word, key), vec4(quad == 0u));
        let is_live = (round.live & ((1u << quad) | select(0u, 16u, lane == 4u))) != 0u;
        post(thread, choose(key, image, vec4(is_live)));
        word = mds_lane(thread);
    }
    post(thread, word);
    return State(posted(thread, vec4(0u, 1u, 2u, 3u)), posted(thread, vec4(4u)), Quad(), Quad());
}
