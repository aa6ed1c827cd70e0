//! Compiles expressions for the machine in `tape.wgsl`.
//!
//! It goes depth first, so that most values stay in the one register. The others go to spare slots
//! of the workspace, and the slot freed last is reused first, while it is still in the cache.

use super::graph::{Binary, Expr, ExprNode, ExprNodes};
use crate::field::Cubic;

macro_rules! opcodes {
    ($($name:ident = $value:expr),* $(,)?) => {
        $(const $name: u32 = $value;)*

        pub(crate) fn opcodes_in_wgsl() -> String {
            [$(format!("const {} = {}u;\n", stringify!($name), $name)),*].concat()
        }
    };
}

opcodes! {
    LOAD = 0, ADD = 1, SUBTRACT = 2, SUBTRACT_FROM = 3, MULTIPLY = 4,
    ADD_CUBIC = 5, SUBTRACT_CUBIC = 6, SUBTRACT_FROM_CUBIC = 7, MULTIPLY_CUBIC = 8,
    SCALE_REGISTER = 9, SCALE_OPERAND = 10, INVERT = 11, IS_ZERO = 12, POINT = 13,
    STORE = 14, STORE_CUBIC = 15,
    OPCODE_MASK = 15, READS_CELLS = 16, CUBIC_OPERAND = 32,
}

#[derive(Clone, Copy)]
enum Operand {
    Constant(Cubic),
    Cell { slot: usize, is_next: bool },
}

impl Operand {
    const NONE: Self = Self::slot(0);

    const fn slot(slot: usize) -> Self {
        Self::Cell {
            slot,
            is_next: false,
        }
    }
}

/// A value, and where it goes. No expression of the same tape may read those slots.
pub(crate) struct TapeOutput<'g> {
    value: Expr<'g>,
    slot: usize,
    is_cubic: bool,
}

impl<'g> TapeOutput<'g> {
    /// Side by side from a slot on.
    pub(crate) fn all(values: &[Expr<'g>], first_slot: usize, is_cubic: bool) -> Vec<Self> {
        let slots = (first_slot..).step_by(width(is_cubic));
        let output = |(&value, slot)| Self {
            value,
            slot,
            is_cubic,
        };
        values.iter().zip(slots).map(output).collect()
    }
}

fn width(is_cubic: bool) -> usize {
    if is_cubic { 3 } else { 1 }
}

pub(crate) struct Tape {
    /// Opcodes with their flags.
    instructions: Vec<(u32, Operand)>,
    /// The slots that a workspace needs.
    pub(crate) slots: usize,
}

impl Tape {
    /// The slots from `first_spare` on are its own. There is at least one output.
    pub(crate) fn compile(outputs: &[TapeOutput<'_>], first_spare: usize) -> Self {
        let nodes = outputs[0].value.graph.0.borrow();
        let place = |&(node, _): &(ExprNode, bool)| match node {
            ExprNode::Constant(value) => Some(Operand::Constant(value)),
            ExprNode::Cell { slot, is_next } => Some(Operand::Cell { slot, is_next }),
            _ => None,
        };
        let mut compiler = Compiler {
            nodes: &nodes,
            uses_left: count_uses(&nodes, outputs),
            places: nodes.iter().map(place).collect(),
            free: Default::default(),
            first_spare,
            tape: Self {
                instructions: Vec::new(),
                slots: first_spare,
            },
        };
        for output in outputs {
            compiler.load(output.value.index);
            compiler.store(output.slot, output.is_cubic);
        }
        compiler.tape
    }

    /// The entries that `tape.wgsl` reads, two words each, for slots this many cells apart.
    pub(super) fn encode(&self, pitch: usize) -> Vec<u64> {
        let mut words = Vec::new();
        for &(code, operand) in &self.instructions {
            match operand {
                Operand::Cell { slot, is_next } => {
                    let cell = (slot * pitch + usize::from(is_next)) as u64;
                    words.extend([u64::from(code) | cell << 32, 0]);
                }
                Operand::Constant(value) => {
                    let limbs = &value.coefficients[..width(code & CUBIC_OPERAND != 0)];
                    words.push(code.into());
                    words.extend(limbs.iter().map(|limb| limb.raw_u64()));
                }
            }
        }
        words
    }
}

/// A node comes after its operands, so one pass backwards finds all that the outputs need.
fn count_uses(nodes: &ExprNodes, outputs: &[TapeOutput<'_>]) -> Vec<usize> {
    let mut uses = vec![0; nodes.len()];
    outputs.iter().for_each(|it| uses[it.value.index] += 1);
    for (index, &(node, _)) in nodes.iter().enumerate().rev() {
        match node {
            _ if uses[index] == 0 => {}
            ExprNode::Inverse(a) | ExprNode::IsZero(a) => uses[a] += 1,
            ExprNode::Binary(_, a, b) => [a, b].into_iter().for_each(|it| uses[it] += 1),
            _ => {}
        }
    }
    uses
}

struct Compiler<'a> {
    nodes: &'a ExprNodes,
    uses_left: Vec<usize>,
    /// Where each node's value can be read, if anywhere.
    places: Vec<Option<Operand>>,
    /// Spare slots for base values, and for cubic ones.
    free: [Vec<usize>; 2],
    first_spare: usize,
    tape: Tape,
}

impl Compiler<'_> {
    fn is_cubic(&self, node: usize) -> bool {
        self.nodes[node].1
    }

    fn emit(&mut self, opcode: u32) {
        self.tape.instructions.push((opcode, Operand::NONE));
    }

    fn store(&mut self, slot: usize, is_cubic: bool) {
        let opcode = if is_cubic { STORE_CUBIC } else { STORE };
        self.tape.instructions.push((opcode, Operand::slot(slot)));
    }

    /// Spends one use of a node that has a place.
    fn emit_with(&mut self, opcode: u32, node: usize) {
        let (place, is_cubic) = (self.places[node], self.is_cubic(node));
        let place = place.expect("the node has been stored");
        let mut code = opcode | if is_cubic { CUBIC_OPERAND } else { 0 };
        self.uses_left[node] -= 1;
        if let Operand::Cell { slot, .. } = place {
            code |= READS_CELLS;
            if self.uses_left[node] == 0 && slot >= self.first_spare {
                self.free[usize::from(is_cubic)].push(slot);
            }
        }
        self.tape.instructions.push((code, place));
    }

    /// Gives the node in the register a place.
    fn keep(&mut self, node: usize) {
        let is_cubic = self.is_cubic(node);
        let slot = self.free[usize::from(is_cubic)].pop().unwrap_or_else(|| {
            self.tape.slots += width(is_cubic);
            self.tape.slots - width(is_cubic)
        });
        self.places[node] = Some(Operand::slot(slot));
        self.store(slot, is_cubic);
    }

    /// Spends one use of a node, and leaves it in the register.
    fn load(&mut self, node: usize) {
        if self.places[node].is_some() {
            return self.emit_with(LOAD, node);
        }
        self.compute(node);
        self.uses_left[node] -= 1;
        if self.uses_left[node] > 0 {
            self.keep(node);
        }
    }

    fn compute(&mut self, node: usize) {
        match self.nodes[node].0 {
            ExprNode::Point => self.emit(POINT),
            ExprNode::Inverse(a) => {
                self.load(a);
                self.emit(INVERT);
            }
            ExprNode::IsZero(a) => {
                self.load(a);
                self.emit(IS_ZERO);
            }
            ExprNode::Binary(operation, a, b) => {
                if self.places[a].is_none() && self.places[b].is_none() {
                    self.compute(a);
                    self.keep(a);
                }
                let is_swapped = self.places[b].is_none();
                let (register, operand) = if is_swapped { (b, a) } else { (a, b) };
                self.load(register);
                let kinds = (self.is_cubic(register), self.is_cubic(operand));
                self.emit_with(opcode(operation, is_swapped, kinds), operand);
            }
            ExprNode::Constant(_) | ExprNode::Cell { .. } => {
                unreachable!("these always have a place")
            }
        }
    }
}

/// `kinds` says whether the register and the operand are cubic.
fn opcode(operation: Binary, is_swapped: bool, kinds: (bool, bool)) -> u32 {
    match (operation, kinds) {
        (Binary::Add, (_, false)) => ADD,
        (Binary::Add, _) => ADD_CUBIC,
        (Binary::Subtract, (false, false)) if is_swapped => SUBTRACT_FROM,
        (Binary::Subtract, _) if is_swapped => SUBTRACT_FROM_CUBIC,
        (Binary::Subtract, (_, false)) => SUBTRACT,
        (Binary::Subtract, _) => SUBTRACT_CUBIC,
        (Binary::Multiply, (false, false)) => MULTIPLY,
        (Binary::Multiply, (true, false)) => SCALE_REGISTER,
        (Binary::Multiply, (false, true)) => SCALE_OPERAND,
        (Binary::Multiply, (true, true)) => MULTIPLY_CUBIC,
    }
}
