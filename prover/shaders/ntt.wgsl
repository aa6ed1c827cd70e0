// One pass of a transform between bit-reversed coefficients and values in natural order, for all
// the columns of a matrix. The host defines IS_INVERSE, which is true on the way to coefficients.
//
// A cell's *position* is its index in the matrix. *Stage* s combines each pair of cells whose
// positions differ in bit s, by a *butterfly*: a sum, a difference and a product with a *twiddle*.
//
// A workgroup takes a *tile* of 4,096 cells through up to twelve stages, in four *rounds* of three.
// In the round of bit b, a thread holds the eight cells whose indices in the tile differ in bits b
// to b + 2. Between rounds the threads swap cells through workgroup memory.
//
// The twiddles include the coset's offset, so no pass is spent on scaling the coefficients by its
// powers, and none on reordering.

struct Params {
    // x^N on the coset. A column stands for low + x^N·high.
    high_factor: Word,
    // 1 / N, for the last pass of an inverse.
    scale: Word,
    // The cells of all the columns that are transformed.
    cell_count: u32,
    // This pass does `stages` stages, from this one up.
    first_stage: u32,
    stages: u32,
    // How many low bits of an index in the tile belong to no stage. They pick neighbouring cells of
    // the matrix, so that memory is read in runs. The stages' bits come above them.
    run_bits: u32,
    // Coefficient i of `high` belongs to position i << high_shift.
    high_shift: u32,
    // 1 if this pass adds x^N·high to its input, or for an inverse subtracts it from its output.
    has_high: u32,
    // 1 if the input is in `source`, and 0 if it is in `cells`.
    reads_source: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> twiddles: array<Word>;
@group(0) @binding(2) var<storage, read> high: array<Word>;
@group(0) @binding(3) var<storage, read> source: array<Word>;
@group(0) @binding(4) var<storage, read_write> cells: array<Word>;

const TILE = 4096u;
const THREADS = TILE / 8u;

// A thread's cells. They are only indexed by constants, so that they stay in registers.
alias Eight = array<Word, 8>;

var<workgroup> tile: array<Word, TILE>;
var<private> tile_start: u32;
var<private> thread: u32;

fn low_bits(x: u32, count: u32) -> u32 {
    return x & ((1u << count) - 1u);
}

// The index in the tile of the thread's first cell, in the round of this bit.
fn first_index(bit: u32) -> u32 {
    return ((thread >> bit) << (bit + 3u)) | low_bits(thread, bit);
}

// How far from the tile's start the cell with this index lies in the matrix. Each bit of the index
// becomes one bit of the distance, so distances can be added.
fn distance_of(index: u32) -> u32 {
    return ((index >> params.run_bits) << params.first_stage) | low_bits(index, params.run_bits);
}

// Where the thread's cells lie in a round: the first one, and what each of the three bits adds.
struct Places {
    first: u32,
    i: u32,
    j: u32,
    k: u32,
}

// The positions of the thread's cells in the matrix, in the round of this bit.
fn in_matrix(bit: u32) -> Places {
    let first = tile_start | distance_of(first_index(bit));
    return Places(first, distance_of(1u << bit), distance_of(2u << bit), distance_of(4u << bit));
}

// Where the cell with this index is kept in `tile`. The shuffle spreads every round's pattern of
// access over all the banks of workgroup memory.
fn banked(index: u32) -> u32 {
    return index ^ ((index >> 3u) & 15u);
}

// The places of the thread's cells in `tile`. These combine by exclusive or, and not by addition.
fn in_tile(bit: u32) -> Places {
    return Places(banked(first_index(bit)), banked(1u << bit), banked(2u << bit), banked(4u << bit));
}

// Writes the thread's cells of one round to the tile, and returns its cells for another round. A
// thread overwrites only the places that it read itself, so one barrier is enough.
fn swap(x: Eight, from_bit: u32, to_bit: u32) -> Eight {
    let a = in_tile(from_bit);
    tile[a.first] = x[0];
    tile[a.first ^ a.i] = x[1];
    tile[a.first ^ a.j] = x[2];
    tile[a.first ^ a.j ^ a.i] = x[3];
    tile[a.first ^ a.k] = x[4];
    tile[a.first ^ a.k ^ a.i] = x[5];
    tile[a.first ^ a.k ^ a.j] = x[6];
    tile[a.first ^ a.k ^ a.j ^ a.i] = x[7];
    workgroupBarrier();
    let b = in_tile(to_bit);
    return Eight(
        tile[b.first], tile[b.first ^ b.i], tile[b.first ^ b.j], tile[b.first ^ b.j ^ b.i],
        tile[b.first ^ b.k], tile[b.first ^ b.k ^ b.i], tile[b.first ^ b.k ^ b.j], tile[b.first ^ b.k ^ b.j ^ b.i],
    );
}

// Whether `high` has a coefficient for this position.
fn meets_high(at: u32) -> bool {
    return low_bits(at, params.high_shift) == 0u;
}

fn high_term(at: u32) -> Word {
    return multiply(high[at >> params.high_shift], params.high_factor);
}

fn plus_high(x: Word, at: u32) -> Word {
    if meets_high(at) {
        return add(x, high_term(at));
    }
    return x;
}

// Reads the thread's cells for the round of this bit. Short columns may end inside the last tile.
// What lies past them is read as the last cell, and never stored. The eight loads are written out,
// so that they wait for memory together.
fn load(bit: u32) -> Eight {
    let p = in_matrix(bit);
    let last = vec4(params.cell_count - 1u);
    let steps = vec4(0u, p.i, p.j, p.i + p.j);
    let a = min(p.first + steps, last);
    let b = min(p.first + p.k + steps, last);
    var x: Eight;
    if params.reads_source != 0u {
        x = Eight(source[a.x], source[a.y], source[a.z], source[a.w], source[b.x], source[b.y], source[b.z], source[b.w]);
    } else {
        x = Eight(cells[a.x], cells[a.y], cells[a.z], cells[a.w], cells[b.x], cells[b.y], cells[b.z], cells[b.w]);
    }
    if IS_INVERSE || params.has_high == 0u {
        return x;
    }
    return Eight(
        plus_high(x[0], a.x), plus_high(x[1], a.y), plus_high(x[2], a.z), plus_high(x[3], a.w),
        plus_high(x[4], b.x), plus_high(x[5], b.y), plus_high(x[6], b.z), plus_high(x[7], b.w),
    );
}

fn store_cell(value: Word, at: u32) {
    if at < params.cell_count {
        var x = value;
        if IS_INVERSE && params.first_stage == 0u {
            x = multiply(x, params.scale);
            if params.has_high != 0u && meets_high(at) {
                x = subtract(x, high_term(at));
            }
        }
        cells[at] = x;
    }
}

fn store(x: Eight, bit: u32) {
    let p = in_matrix(bit);
    store_cell(x[0], p.first);
    store_cell(x[1], p.first + p.i);
    store_cell(x[2], p.first + p.j);
    store_cell(x[3], p.first + p.j + p.i);
    store_cell(x[4], p.first + p.k);
    store_cell(x[5], p.first + p.k + p.i);
    store_cell(x[6], p.first + p.k + p.j);
    store_cell(x[7], p.first + p.k + p.j + p.i);
}

// Whether this bit of an index in the tile belongs to one of the pass's stages.
fn is_stage(bit: u32) -> bool {
    return bit >= params.run_bits && bit < params.run_bits + params.stages;
}

// The stage that pairs cells `gap` apart has that many twiddles, from index `gap` on.
fn twiddle_index(gap: u32, position: u32) -> u32 {
    return gap | (position & (gap - 1u));
}

fn butterfly(x: ptr<function, Eight>, first: u32, second: u32, factor: Word) {
    let a = (*x)[first];
    let b = (*x)[second];
    if IS_INVERSE {
        (*x)[first] = add(a, b);
        (*x)[second] = multiply(subtract(a, b), factor);
    } else {
        let product = multiply(b, factor);
        (*x)[first] = add(a, product);
        (*x)[second] = subtract(a, product);
    }
}

// A twiddle depends only on the bits below its stage's, so some butterflies share one.
fn lowest_stage(x: ptr<function, Eight>, p: Places) {
    let w = twiddles[twiddle_index(p.i, p.first)];
    butterfly(x, 0u, 1u, w);
    butterfly(x, 2u, 3u, w);
    butterfly(x, 4u, 5u, w);
    butterfly(x, 6u, 7u, w);
}

fn middle_stage(x: ptr<function, Eight>, p: Places) {
    let at = twiddle_index(p.j, p.first);
    let even = twiddles[at];
    let odd = twiddles[at + p.i];
    butterfly(x, 0u, 2u, even);
    butterfly(x, 1u, 3u, odd);
    butterfly(x, 4u, 6u, even);
    butterfly(x, 5u, 7u, odd);
}

fn highest_stage(x: ptr<function, Eight>, p: Places) {
    let at = twiddle_index(p.k, p.first);
    butterfly(x, 0u, 4u, twiddles[at]);
    butterfly(x, 1u, 5u, twiddles[at + p.i]);
    butterfly(x, 2u, 6u, twiddles[at + p.j]);
    butterfly(x, 3u, 7u, twiddles[at + p.j + p.i]);
}

// The stages of the three bits from `bit` up. An inverse takes them from the top down.
fn three_stages(given: Eight, bit: u32) -> Eight {
    let p = in_matrix(bit);
    var x = given;
    // Most rounds have all three. With no branch between them, their twiddles load together.
    if is_stage(bit) && is_stage(bit + 2u) {
        if IS_INVERSE {
            highest_stage(&x, p);
            middle_stage(&x, p);
            lowest_stage(&x, p);
        } else {
            lowest_stage(&x, p);
            middle_stage(&x, p);
            highest_stage(&x, p);
        }
        return x;
    }
    if !IS_INVERSE && is_stage(bit) {
        lowest_stage(&x, p);
    }
    if IS_INVERSE && is_stage(bit + 2u) {
        highest_stage(&x, p);
    }
    if is_stage(bit + 1u) {
        middle_stage(&x, p);
    }
    if !IS_INVERSE && is_stage(bit + 2u) {
        highest_stage(&x, p);
    }
    if IS_INVERSE && is_stage(bit) {
        lowest_stage(&x, p);
    }
    return x;
}

// group.x has the bits of a position above the stages', and group.y those below them. So workgroups
// that follow one another are in different columns, and use the same twiddles.
@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) index: u32) {
    thread = index;
    tile_start = (group.x << (params.first_stage + 12u - params.run_bits)) | (group.y << params.run_bits);
    // The rounds below this one have no stage.
    let lowest = params.run_bits / 3u * 3u;
    var bit = select(lowest, 9u, IS_INVERSE);
    let last = select(9u, lowest, IS_INVERSE);
    var x = load(bit);
    loop {
        x = three_stages(x, bit);
        if bit == last {
            break;
        }
        let next = select(bit + 3u, bit - 3u, IS_INVERSE);
        x = swap(x, bit, next);
        bit = next;
    }
    // In the round of bit 0 each thread has a run of eight cells, so neighbouring threads would
    // write far apart. One more swap gives them neighbouring cells.
    if IS_INVERSE && bit == 0u {
        x = swap(x, 0u, 9u);
        bit = 9u;
    }
    store(x, bit);
}
