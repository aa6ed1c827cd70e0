// `substitute` with only four copies of the seventh power, in a loop, for a small instruction
// cache. The loop rotates each quad into `out[1]` in turn, since an index that varies would put the
// state in memory.

fn substitute(s: State, row: u32, live: u32) -> State {
    var out = State(first_quad(s[0], row, live), s[1], s[2], s[3]);
    var quad = hidden_zero() + 1u;
    loop {
        out = State(out[0], out[2], out[3], parted_quad(out[1], row, live, quad));
        quad++;
        if quad == 4u {
            break;
        }
    }
    return out;
}
