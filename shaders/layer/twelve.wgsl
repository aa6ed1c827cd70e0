// `substitute` with twelve copies of the seventh power, one for each of lanes 4–15.

fn substitute(s: State, row: u32, live: u32) -> State {
    return State(
        first_quad(s[0], row, live),
        parted_quad(s[1], row, live, 1u),
        whole_quad(s[2], row, live, 2u),
        whole_quad(s[3], row, live, 3u),
    );
}
