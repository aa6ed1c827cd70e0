//! Compiles expressions to a tape: a list of instructions for the interpreter in `tape.wgsl`.
//!
//! The interpreter has one register. An instruction combines it with an *operand*, which is a cell
//! of the workspace or a constant, or stores it in a cell.
//!
//! The compiler goes depth first, so that most values stay in the register. A value that is needed
//! later goes to a *spare* slot of the workspace. The slot that was freed last is reused first,
//! while it is still in the cache.

use super::graph::{Binary, Expr, ExprNode, ExprNodes};
use crate::field::Cubic;
use crate::gpu::opcodes::*;

#[derive(Clone, Copy)]
enum Operand {
    Constant(Cubic),
    Cell { slot: usize, is_next: bool },
}

impl Operand {
    /// For an instruction that has no operand. The cell is not read.
    const NONE: Self = Self::slot(0);

    const fn slot(slot: usize) -> Self {
        Self::Cell {
            slot,
            is_next: false,
        }
    }
}

/// A value that a tape computes, and the slot that it is stored in. A cubic one takes three slots.
/// No expression of the same tape may read an output's slots.
pub(crate) struct TapeOutput<'g> {
    value: Expr<'g>,
    slot: usize,
    is_cubic: bool,
}

impl<'g> TapeOutput<'g> {
    /// Outputs that store these values side by side, from `first_slot` on.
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

/// The slots that a value takes.
fn width(is_cubic: bool) -> usize {
    if is_cubic { 3 } else { 1 }
}

pub(crate) struct Tape {
    /// Each instruction's opcode with its flags, and its operand.
    instructions: Vec<(u32, Operand)>,
    /// How many slots a workspace needs to run this tape, the spare ones included.
    pub(crate) slots: usize,
}

impl Tape {
    /// Compiles a tape that computes and stores these outputs, of which there must be at least one.
    /// It may use the slots from `first_spare` on for values in between.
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

    /// The tape as `tape.wgsl` reads it, for a workspace whose slots are `pitch` cells apart.
    ///
    /// An entry is two words. The first has the code in its low half, and in its high half the
    /// index of the operand's cell for row 0. The second is a constant operand, or its first limb.
    /// A cubic constant's other two limbs take a second entry.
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

/// How often each node's value is needed, by an output or by another node that is needed. A node
/// comes after its operands, so one pass backwards finds them all.
fn count_uses(nodes: &ExprNodes, outputs: &[TapeOutput<'_>]) -> Vec<usize> {
    let mut uses = vec![0; nodes.len()];
    for output in outputs {
        uses[output.value.index] += 1;
    }
    for (index, &(node, _)) in nodes.iter().enumerate().rev() {
        match node {
            _ if uses[index] == 0 => {}
            ExprNode::Inverse(a) | ExprNode::IsZero(a) => uses[a] += 1,
            ExprNode::Binary(_, a, b) => {
                uses[a] += 1;
                uses[b] += 1;
            }
            _ => {}
        }
    }
    uses
}

struct Compiler<'a> {
    nodes: &'a ExprNodes,
    /// How many more times each node's value will be read. At zero, its spare slot is free again.
    uses_left: Vec<usize>,
    /// Each node's *place*: the operand that reads its value. Constants and cells have one from the
    /// start, and another node gets one if its value is stored in a spare slot.
    places: Vec<Option<Operand>>,
    /// The spare slots that are free again: those for base values, and those for cubic ones.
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

    /// Emits an instruction whose operand is this node, which must have a place. That counts as one
    /// use of the node.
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

    /// Stores the register, which holds this node's value, in a spare slot. That becomes the node's
    /// place.
    fn keep(&mut self, node: usize) {
        let is_cubic = self.is_cubic(node);
        let slot = self.free[usize::from(is_cubic)].pop().unwrap_or_else(|| {
            self.tape.slots += width(is_cubic);
            self.tape.slots - width(is_cubic)
        });
        self.places[node] = Some(Operand::slot(slot));
        self.store(slot, is_cubic);
    }

    /// Emits what brings a node's value into the register, which counts as one use of the node. A
    /// value that had to be computed, and has more uses, is also kept.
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

    /// Emits what computes a node from its operands, and leaves the value in the register.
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
                // Only one side can be in the register, so the other needs a place.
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

/// The opcode for an operation on the register and an operand. `is_swapped` says that the register
/// holds the right-hand side. `kinds` says whether the register and the operand are cubic.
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
