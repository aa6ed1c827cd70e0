// One pass of a transform between bit-reversed coefficients and values in natural order, for all
// the columns of a matrix. The host defines IS_INVERSE.
//
// Stage s pairs the cells whose positions differ in bit s. A workgroup takes a tile of 4,096 cells
// through up to twelve stages in workgroup memory, three at a time in registers. The coset is in
// the twiddles, so nothing is scaled or reordered.

struct Params {
    // x^N on the coset. A column stands for low + x^N·high.
    high_factor: Word,
    // 1 / N, for the last pass of an inverse.
    scale: Word,
    cell_count: u32,
    first_stage: u32,
    stages: u32,
    // The low bits of an index in the tile that only pick a neighbour. They come before the stages'.
    run_bits: u32,
    // Coefficient i of `high` belongs to position i << high_shift.
    high_shift: u32,
    has_high: u32,
    reads_source: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> twiddles: array<Word>;
@group(0) @binding(2) var<storage, read> high: array<Word>;
@group(0) @binding(3) var<storage, read> source: array<Word>;
@group(0) @binding(4) var<storage, read_write> cells: array<Word>;

const TILE = 4096u;
const THREADS = TILE / 8u;

var<workgroup> tile: array<Word, TILE>;
var<private> tile_start: u32;

fn low_bits(x: u32, count: u32) -> u32 {
    return x & ((1u << count) - 1u);
}

fn position(index: u32) -> u32 {
    return tile_start | ((index >> params.run_bits) << params.first_stage) | low_bits(index, params.run_bits);
}

// Spreads every pattern of access below over all the memory banks.
fn banked(index: u32) -> u32 {
    return index ^ ((index >> 3u) & 15u);
}

// Short columns may end inside the last tile. What lies past them is read as the last cell, and
// never stored.
fn inside(index: u32) -> u32 {
    return min(position(index), params.cell_count - 1u);
}

// The eight loads are written out, so that they wait for memory together.
fn load_tile(thread: u32) {
    let a = vec4(inside(thread), inside(thread + 512u), inside(thread + 1024u), inside(thread + 1536u));
    let b = vec4(inside(thread + 2048u), inside(thread + 2560u), inside(thread + 3072u), inside(thread + 3584u));
    var x: array<Word, 8>;
    if params.reads_source != 0u {
        x = array<Word, 8>(source[a.x], source[a.y], source[a.z], source[a.w], source[b.x], source[b.y], source[b.z], source[b.w]);
    } else {
        x = array<Word, 8>(cells[a.x], cells[a.y], cells[a.z], cells[a.w], cells[b.x], cells[b.y], cells[b.z], cells[b.w]);
    }
    tile[banked(thread)] = x[0];
    tile[banked(thread + 512u)] = x[1];
    tile[banked(thread + 1024u)] = x[2];
    tile[banked(thread + 1536u)] = x[3];
    tile[banked(thread + 2048u)] = x[4];
    tile[banked(thread + 2560u)] = x[5];
    tile[banked(thread + 3072u)] = x[6];
    tile[banked(thread + 3584u)] = x[7];
}

fn meets_high(at: u32) -> bool {
    return params.has_high != 0u && low_bits(at, params.high_shift) == 0u;
}

fn high_term(at: u32) -> Word {
    return multiply(high[at >> params.high_shift], params.high_factor);
}

fn is_stage(bit: u32) -> bool {
    return bit >= params.run_bits && bit < params.run_bits + params.stages;
}

fn twiddle(bit: u32, index: u32) -> Word {
    let stage = params.first_stage + bit - params.run_bits;
    return twiddles[(1u << stage) + low_bits(position(index), stage)];
}

fn butterfly(a: ptr<function, Word>, b: ptr<function, Word>, factor: Word) {
    if IS_INVERSE {
        let difference = subtract(*a, *b);
        *a = add(*a, *b);
        *b = multiply(difference, factor);
    } else {
        let product = multiply(*b, factor);
        *b = subtract(*a, product);
        *a = add(*a, product);
    }
}

// The stages of three bits from `bit` up, on a thread's eight cells. An inverse
// takes them from the top down, and the cells' names are mirrored to match.
fn three_stages(bit: u32, thread: u32) {
    let at = ((thread >> bit) << (bit + 3u)) | low_bits(thread, bit);
    let first_bit = select(bit, bit + 2u, IS_INVERSE);
    let last_bit = select(bit + 2u, bit, IS_INVERSE);
    let i = 1u << first_bit;
    let j = 2u << bit;
    let k = 1u << last_bit;
    var x0 = tile[banked(at)];
    var x1 = tile[banked(at + i)];
    var x2 = tile[banked(at + j)];
    var x3 = tile[banked(at + i + j)];
    var x4 = tile[banked(at + k)];
    var x5 = tile[banked(at + k + i)];
    var x6 = tile[banked(at + k + j)];
    var x7 = tile[banked(at + k + i + j)];
    // A twiddle depends only on the bits below its stage's, so some butterflies share one.
    if is_stage(first_bit) {
        let w = twiddle(first_bit, at);
        butterfly(&x0, &x1, w);
        if IS_INVERSE {
            butterfly(&x2, &x3, twiddle(first_bit, at + j));
            butterfly(&x4, &x5, twiddle(first_bit, at + k));
            butterfly(&x6, &x7, twiddle(first_bit, at + k + j));
        } else {
            butterfly(&x2, &x3, w);
            butterfly(&x4, &x5, w);
            butterfly(&x6, &x7, w);
        }
    }
    if is_stage(bit + 1u) {
        let w = twiddle(bit + 1u, at);
        let other = twiddle(bit + 1u, at + (1u << bit));
        butterfly(&x0, &x2, w);
        butterfly(&x1, &x3, select(other, w, IS_INVERSE));
        butterfly(&x4, &x6, select(w, other, IS_INVERSE));
        butterfly(&x5, &x7, other);
    }
    if is_stage(last_bit) {
        let w = twiddle(last_bit, at);
        butterfly(&x0, &x4, w);
        if IS_INVERSE {
            butterfly(&x1, &x5, w);
            butterfly(&x2, &x6, w);
            butterfly(&x3, &x7, w);
        } else {
            butterfly(&x1, &x5, twiddle(last_bit, at + i));
            butterfly(&x2, &x6, twiddle(last_bit, at + j));
            butterfly(&x3, &x7, twiddle(last_bit, at + i + j));
        }
    }
    tile[banked(at)] = x0;
    tile[banked(at + i)] = x1;
    tile[banked(at + j)] = x2;
    tile[banked(at + i + j)] = x3;
    tile[banked(at + k)] = x4;
    tile[banked(at + k + i)] = x5;
    tile[banked(at + k + j)] = x6;
    tile[banked(at + k + i + j)] = x7;
}

// x counts the bits of a position above the stages', and y those below them. So workgroups that
// follow one another are in different columns, and use the same twiddles.
@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    tile_start = (group.x << (params.first_stage + 12u - params.run_bits)) | (group.y << params.run_bits);
    load_tile(thread);
    if !IS_INVERSE && params.has_high != 0u {
        for (var index = thread; index < TILE; index += THREADS) {
            if meets_high(inside(index)) {
                tile[banked(index)] = add(tile[banked(index)], high_term(inside(index)));
            }
        }
    }
    for (var turn = 0u; turn < 4u; turn++) {
        let bit = select(3u * turn, 9u - 3u * turn, IS_INVERSE);
        workgroupBarrier();
        if is_stage(bit) || is_stage(bit + 1u) || is_stage(bit + 2u) {
            three_stages(bit, thread);
        }
    }
    workgroupBarrier();
    for (var index = thread; index < TILE; index += THREADS) {
        let at = position(index);
        if at < params.cell_count {
            var x = tile[banked(index)];
            if IS_INVERSE && params.first_stage == 0u {
                x = multiply(x, params.scale);
                if meets_high(at) {
                    x = subtract(x, high_term(at));
                }
            }
            cells[at] = x;
        }
    }
}
