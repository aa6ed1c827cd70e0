// The MDS, built from a kernel's `convolve`. That function multiplies the matrix by sixteen 32-bit
// numbers, and gives the exact 52-bit results. It is applied to the low and the high halves.

fn mds(s: State) -> State {
    let lo = convolve(lows(s), false);
    let hi = convolve(highs(s), true);
    return State(fold(lo[0], hi[0]), fold(lo[1], hi[1]), fold(lo[2], hi[2]), fold(lo[3], hi[3]));
}
