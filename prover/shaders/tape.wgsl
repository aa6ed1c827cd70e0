// Interprets a tape on each row of a workspace, with a thread for each row. `rows/tape.rs` writes
// tapes, and defines the opcodes.
//
// The interpreter has one register, `r`. An instruction combines it with an operand, `x`: cells of
// the thread's row or the next, or a constant. Every thread takes the same branches.

struct Params {
    // Row i of the table has the point offset·generator^i. If `reversed_bits` is not zero, that
    // many low bits of i are reversed first.
    offset: Word,
    generator: Word,
    reversed_bits: u32,
    // The table's row that is row 0 of the workspace.
    first_row: u32,
    // The workspace's rows to run on.
    rows: u32,
    // The cells from one slot of the workspace to the next.
    pitch: u32,
    // The tape's entries.
    length: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
// An entry has the opcode and flags in x, the operand's cell for row 0 in y, and a constant operand
// in zw. A cubic constant's other two words take a second entry.
@group(0) @binding(1) var<storage, read> tape: array<vec4<u32>>;
@group(0) @binding(2) var<storage, read_write> cells: array<Word>;

fn point(row: u32) -> Word {
    var i = params.first_row + row;
    if params.reversed_bits > 0u {
        i = reverseBits(i) >> (32u - params.reversed_bits);
    }
    return multiply(params.offset, power(params.generator, vec2(i, 0u)));
}

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let row = id.x;
    if row >= params.rows {
        return;
    }
    var r = Cubic();
    for (var next = 0u; next < params.length; next++) {
        let instruction = tape[next];
        let at = instruction.y + row;
        let is_cubic = (instruction.x & CUBIC_OPERAND) != 0u;
        var x = Cubic(instruction.zw, ZERO, ZERO);
        if (instruction.x & READS_CELLS) != 0u {
            x.a = cells[at];
            if is_cubic {
                x.b = cells[at + params.pitch];
                x.c = cells[at + 2u * params.pitch];
            }
        } else if is_cubic {
            next++;
            x.b = tape[next].xy;
            x.c = tape[next].zw;
        }
        switch instruction.x & OPCODE_MASK {
            case LOAD: { r = x; }
            case ADD: { r.a = add(r.a, x.a); }
            case SUBTRACT: { r.a = subtract(r.a, x.a); }
            case SUBTRACT_FROM: { r.a = subtract(x.a, r.a); }
            case MULTIPLY: { r.a = multiply(r.a, x.a); }
            case ADD_CUBIC: { r = add_cubic(r, x); }
            case SUBTRACT_CUBIC: { r = subtract_cubic(r, x); }
            case SUBTRACT_FROM_CUBIC: { r = subtract_cubic(x, r); }
            case MULTIPLY_CUBIC: { r = multiply_cubic(r, x); }
            case SCALE_REGISTER: { r = scale_cubic(r, x.a); }
            case SCALE_OPERAND: { r = scale_cubic(x, r.a); }
            case INVERT: { r = inverse_cubic(r); }
            case IS_ZERO: { r = Cubic(select(ZERO, ONE, all((r.a | r.b | r.c) == ZERO)), ZERO, ZERO); }
            case POINT: { r = Cubic(point(row), ZERO, ZERO); }
            case STORE: { cells[at] = r.a; }
            case STORE_CUBIC: {
                cells[at] = r.a;
                cells[at + params.pitch] = r.b;
                cells[at + 2u * params.pitch] = r.c;
            }
            default: {}
        }
    }
}
