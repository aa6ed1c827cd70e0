// `substitute` with one block of code for each quad, in which four lanes hide each other's latency.
// Lane 4 has a thirteenth copy of the seventh power, for when it is live alone.

fn substitute(s: State, row: u32, live: u32) -> State {
    let first = first_quad(s[0], row, live);
    var second: Quad;
    if is_quad_live(live, 1u) {
        second = power7_plus(s[1], key_of(row, 1u));
    } else if (live & LANE_4_LIVE) != 0u {
        second = choose(key_of(row, 1u), power7_plus(s[1], key_of(row, 1u)), FIRST_LANE);
    } else {
        second = key_of(row, 1u);
    }
    return State(first, second, whole_quad(s[2], row, live, 2u), whole_quad(s[3], row, live, 3u));
}
