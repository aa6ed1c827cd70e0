// One sponge for each thread. The job's flags make it permute states, hash pairs, or hash rows in
// any layout. A row that no single binding holds is absorbed over several passes.

@group(0) @binding(5) var<storage, read_write> states: array<vec2<u32>>;

const RATE = 10u;
// The Montgomery word of one.
const ONE = vec2(0xffffffffu, 0u);

struct Row {
    first: u32,
    length: u32,
}

fn row_of(item: u32) -> Row {
    if has(RAGGED) {
        let start = input[job.input + item].x;
        return Row(job.input + start, input[job.input + item + 1u].x - start);
    }
    return Row(job.input + item * job.item_stride, job.length);
}

// Word `index` of the row. If the index is past the row's end, the result is some other word.
fn fetch(row: Row, index: u32) -> vec2<u32> {
    let cell = select(index, index / 3u, has(EXTENSION));
    return input[select(0u, row.first + index + cell * job.cell_gap, index < row.length)];
}

// Overwrites four lanes with the row's words from index `first` on, and with padding after the
// row's end. A lane that an earlier pass filled keeps its word: its index is from −10 to −1, which
// wraps to past any length.
fn absorb(old: Quad, row: Row, first: u32) -> Quad {
    let index = first + vec4(0u, 1u, 2u, 3u);
    let words = quad_of(fetch(row, index.x), fetch(row, index.y), fetch(row, index.z), fetch(row, index.w));
    let padding = Quad(select(ZEROS, ONE.xxxx, index == vec4(row.length)), ZEROS);
    let rest = choose(old, padding, vec4(has(PAD)) & (index < vec4(0x80000000u)));
    return choose(rest, words, index < vec4(row.length));
}

fn load_quad(at: u32) -> Quad {
    return quad_of(states[at], states[at + 1u], states[at + 2u], states[at + 3u]);
}

fn store_quad(at: u32, words: Quad) {
    let x = reduced(words);
    states[at] = vec2(x.lo.x, x.hi.x);
    states[at + 1u] = vec2(x.lo.y, x.hi.y);
    states[at + 2u] = vec2(x.lo.z, x.hi.z);
    states[at + 3u] = vec2(x.lo.w, x.hi.w);
}

fn run_sponge(item: u32) {
    let home = job.states + 16u * item;
    let capacity = select(vec2(0u), ONE, has(FIXED_LENGTH));
    var s = State(Quad(), Quad(), Quad(capacity.yyxx, ZEROS), Quad(capacity.xxxx, ZEROS));
    if has(RESUME) {
        s = State(load_quad(home), load_quad(home + 4u), load_quad(home + 8u), load_quad(home + 12u));
    }

    let row = row_of(item);
    // Padding fills the last block. Without padding, a last block that is not full is not permuted,
    // and a later pass goes on filling it.
    let filled = select(job.lane + row.length, (job.lane + row.length) / RATE * RATE + RATE, has(PAD));
    for (var done = 0u; done < filled; done += RATE) {
        let first = done - job.lane;
        s[0] = absorb(s[0], row, first);
        s[1] = absorb(s[1], row, first + 4u);
        s[2] = choose(s[2], absorb(s[2], row, first + 8u), vec4(true, true, false, false));
        if done + RATE <= filled {
            if item == job.ticket.probe {
                report.receipt.before = s;
            }
            s = permute(s);
            if item == job.ticket.probe {
                report.receipt.after = digest_words(s);
            }
        }
    }

    if has(SUSPEND) {
        store_quad(home, s[0]);
        store_quad(home + 4u, s[1]);
        store_quad(home + 8u, s[2]);
        store_quad(home + 12u, s[3]);
        if item == job.ticket.probe {
            report.receipt.stored = digest_words(State(load_quad(job.probe_result), load_quad(job.probe_result + 4u), Quad(), Quad()));
        }
    } else {
        store_digest(item, s);
        if item == job.ticket.probe {
            note_stored_digest();
        }
    }
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(at: Invocation) {
    fill_byte_map(at.thread);
    let item = item_of(at);
    if item < job.ticket.count {
        run_sponge(item);
    }
    sign_receipt(at);
}
