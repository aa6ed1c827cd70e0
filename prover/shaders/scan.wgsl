// Fills cubic columns of a workspace by y[i + 1] = factor[i]·y[i] + term[i], one column in each
// workgroup. Row 0 is taken from row `rows`, where the last chunk ended.
//
// Each row needs the one before. But two such steps make another step of the same form, so each
// thread can combine the steps of its own run of rows before it knows the run's first value.

struct Params {
    // The rows of the chunk: a multiple of THREADS.
    rows: u32,
    // The cells from one slot of the workspace to the next.
    pitch: u32,
    // Workgroup g has its factors in three slots from first_step + 6g, and its terms in the next three.
    first_step: u32,
}

const THREADS = 256u;

// y ↦ factor·y + term.
struct Step {
    factor: Cubic,
    term: Cubic,
}

@group(0) @binding(0) var<uniform> params: Params;
// For each workgroup, the first of the three slots of its column y.
@group(0) @binding(1) var<storage, read> columns: array<vec2<u32>>;
@group(0) @binding(2) var<storage, read_write> cells: array<Word>;

var<workgroup> runs: array<Step, THREADS>;

fn cubic_at(slot: u32, row: u32) -> Cubic {
    let at = slot * params.pitch + row;
    return Cubic(cells[at], cells[at + params.pitch], cells[at + 2u * params.pitch]);
}

fn store(slot: u32, row: u32, y: Cubic) {
    let at = slot * params.pitch + row;
    cells[at] = y.a;
    cells[at + params.pitch] = y.b;
    cells[at + 2u * params.pitch] = y.c;
}

fn step_at(slot: u32, row: u32) -> Step {
    return Step(cubic_at(slot, row), cubic_at(slot + 3u, row));
}

fn apply(map: Step, y: Cubic) -> Cubic {
    return add_cubic(multiply_cubic(map.factor, y), map.term);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let column = columns[group.x].x;
    let steps = params.first_step + 6u * group.x;
    let first = thread * (params.rows / THREADS);
    let end = first + params.rows / THREADS;

    // Each thread combines the steps of its run of rows into one.
    var run = step_at(steps, first);
    for (var row = first + 1u; row < end; row++) {
        let map = step_at(steps, row);
        run = Step(multiply_cubic(map.factor, run.factor), apply(map, run.term));
    }
    runs[thread] = run;
    workgroupBarrier();

    // One thread walks the runs, and leaves the value that each starts with in place of its term.
    if thread == 0u {
        var y = cubic_at(column, params.rows);
        store(column, 0u, y);
        for (var i = 0u; i < THREADS; i++) {
            let after = apply(runs[i], y);
            runs[i].term = y;
            y = after;
        }
    }
    storageBarrier();
    workgroupBarrier();

    // Each thread fills its run from that value.
    var y = runs[thread].term;
    for (var row = first; row < end; row++) {
        y = apply(step_at(steps, row), y);
        store(column, row + 1u, y);
    }
}
