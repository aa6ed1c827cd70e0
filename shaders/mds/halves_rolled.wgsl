// The MDS of `halves.wgsl`, with one copy of `convolve` in a loop.

fn mds(s: State) -> State {
    var lanes = lows(s);
    var lo = State();
    var hi = State();
    var turn = hidden_zero();
    loop {
        lo = hi;
        hi = convolve(lanes, turn == 1u);
        lanes = highs(s);
        turn++;
        if turn == 2u {
            break;
        }
    }
    return State(fold(lo[0], hi[0]), fold(lo[1], hi[1]), fold(lo[2], hi[2]), fold(lo[3], hi[3]));
}
