//! The instructions of the interpreter in `tape.wgsl`. `rows/tape.rs` compiles formulas to them.

/// Defines each constant for Rust, and a function that writes the same constants as WGSL.
macro_rules! opcodes {
    ($($name:ident = $value:expr),* $(,)?) => {
        $(pub(crate) const $name: u32 = $value;)*

        pub(super) fn opcodes_in_wgsl() -> String {
            [$(format!("const {} = {}u;\n", stringify!($name), $name)),*].concat()
        }
    };
}

// An instruction's code is one of the sixteen opcodes, plus the two flags at the end.
//
// `ADD`, `SUBTRACT`, `SUBTRACT_FROM`, `MULTIPLY` and `STORE` touch only the register's first limb.
// `SUBTRACT_FROM` takes the register from the operand. `SCALE_REGISTER` multiplies a cubic register
// by a base operand, and `SCALE_OPERAND` a cubic operand by a base register.
opcodes! {
    LOAD = 0, ADD = 1, SUBTRACT = 2, SUBTRACT_FROM = 3, MULTIPLY = 4,
    ADD_CUBIC = 5, SUBTRACT_CUBIC = 6, SUBTRACT_FROM_CUBIC = 7, MULTIPLY_CUBIC = 8,
    SCALE_REGISTER = 9, SCALE_OPERAND = 10, INVERT = 11, IS_ZERO = 12, POINT = 13,
    STORE = 14, STORE_CUBIC = 15,
    OPCODE_MASK = 15, READS_CELLS = 16, CUBIC_OPERAND = 32,
}
