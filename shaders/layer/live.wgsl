// The layer of S-boxes. Every layer file defines `substitute(s, row, live)`, which takes any words.
// A lane is live if it takes its S-box in this round. A live lane becomes its S-box plus its key,
// and any other lane becomes just its key. The keys come from `key_of(row, quad)`. `live` is the
// same in all threads.

// Bit q of `live` is set if quad q is live. Bit 4 is set if lane 4 is, and its quad is not.
const ALL_LIVE = 15u;
const LANE_4_LIVE = 16u;

const FIRST_LANE = vec4(true, false, false, false);

fn is_quad_live(live: u32, quad: u32) -> bool {
    return (live & (1u << quad)) != 0u;
}

fn first_quad(x: Quad, row: u32, live: u32) -> Quad {
    if is_quad_live(live, 0u) {
        return look_up_plus(x, key_of(row, 0u));
    }
    return key_of(row, 0u);
}

fn whole_quad(x: Quad, row: u32, live: u32, quad: u32) -> Quad {
    if is_quad_live(live, quad) {
        return power7_plus(x, key_of(row, quad));
    }
    return key_of(row, quad);
}

// As `whole_quad`, but it computes the quad's first lane separately. So the same code serves when
// lane 4 is live alone.
fn parted_quad(x: Quad, row: u32, live: u32, quad: u32) -> Quad {
    let key = key_of(row, quad);
    var out = key;
    if is_quad_live(live, quad) || (quad == 1u && (live & LANE_4_LIVE) != 0u) {
        out = choose(out, power7_plus(x, key), FIRST_LANE);
    }
    if is_quad_live(live, quad) {
        out = choose(power7_plus(x, key), out, FIRST_LANE);
    }
    return out;
}
