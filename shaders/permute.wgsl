// The permutation, for entry points that hash whole states.

// A round adds its constants before the MDS and not after it, because the S-box's last multiply can
// add them at no cost. In that form they are called keys: the round constants times the inverse
// matrix. The lanes of `power7_plus` have φ² less, as that function adds an extra φ².
struct Schedule {
    rounds: u32,
    keys: array<State, MAX_ROUNDS>,
}

@group(0) @binding(0) var<uniform> schedule: Schedule;

fn key_of(row: u32, quad: u32) -> Quad {
    return schedule.keys[row][quad];
}

// Takes any words, and returns words that may be unreduced. `fill_byte_map` must have run.
// Call it from one place: a second copy of the round does not fit a GPU's instruction cache.
fn permute(input: State) -> State {
    var s = input;
    for (var round = 0u; round < schedule.rounds; round++) {
        // Always true. With no branch in this loop, DXC takes minutes over the 32-bit kernels.
        if round < MAX_ROUNDS {
            s = substitute(s, round, ALL_LIVE);
        }
        s = mds(s);
    }
    return s;
}
