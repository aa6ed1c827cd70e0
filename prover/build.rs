//! Flattens Triton VM's constraint circuits, which take too long to build for each proof.
//!
//! Triton VM builds them as graphs of shared nodes. This writes them to `air.bin` as the lists of
//! gates of `src/air/format.rs`, and `src/air/mod.rs` includes that file in the library.

#[path = "src/air/format.rs"]
mod format;

use format::{Air, Circuit, CircuitGate, CircuitInput};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use triton_constraint_builder::Constraints;
use triton_constraint_circuit::{
    BinOp, CircuitExpression as Expression, ConstraintCircuit, ConstraintCircuitMonad as Monad,
    InputIndicator,
};

type CircuitNode<I> = Rc<RefCell<ConstraintCircuit<I>>>;

/// Turns nodes of Triton VM's graph into one circuit's list of gates.
#[derive(Default)]
struct Flattener {
    circuit: Circuit,
    /// The index of the gate of each node that has been seen, by the node's address.
    seen: HashMap<usize, usize>,
    /// The gate that computes each derived column so far. A later definition that reads such a
    /// column uses the gate, so that all of them can be computed in one pass.
    inlined: HashMap<CircuitInput, usize>,
}

fn input_of(input: &impl InputIndicator) -> CircuitInput {
    CircuitInput {
        is_aux: !input.is_main_table_column(),
        is_next: !input.is_current_row(),
        column: input.column(),
    }
}

impl Flattener {
    /// Adds the gates of a node and its operands, unless they exist, and returns the node's index.
    fn gate<I: InputIndicator>(&mut self, node: &CircuitNode<I>) -> usize {
        if let Some(&gate) = self.seen.get(&Rc::as_ptr(node).addr()) {
            return gate;
        }
        let gate = match &node.borrow().expression {
            Expression::BConst(value) => CircuitGate::Constant([value.value(), 0, 0]),
            Expression::XConst(value) => {
                CircuitGate::Constant(value.coefficients.map(|it| it.value()))
            }
            Expression::Challenge(index) => CircuitGate::Challenge(*index),
            Expression::Input(input) => match self.inlined.get(&input_of(input)) {
                Some(&gate) => return gate,
                None => CircuitGate::Input(input_of(input)),
            },
            Expression::BinOp(BinOp::Add, a, b) => CircuitGate::Add(self.gate(a), self.gate(b)),
            Expression::BinOp(BinOp::Mul, a, b) => {
                CircuitGate::Multiply(self.gate(a), self.gate(b))
            }
        };
        let index = self.circuit.gates.len();
        self.seen.insert(Rc::as_ptr(node).addr(), index);
        self.circuit.gates.push(gate);
        index
    }
}

/// A circuit with an output for each constraint. Those whose values are in the base field come
/// first, as that is the order in which the stock prover gives them their weights.
fn constraints<I: InputIndicator>(constraints: &[Monad<I>]) -> Circuit {
    let mut nodes: Vec<_> = constraints.iter().map(|it| &it.circuit).collect();
    nodes.sort_by_cached_key(|node| !node.borrow().evaluates_to_base_element());
    let mut flattener = Flattener::default();
    flattener.circuit.outputs = nodes.iter().map(|node| flattener.gate(node)).collect();
    flattener.circuit
}

/// A circuit that computes derived columns. Each rule is the constraint that defines one of them,
/// in the form `column + (−1)·value`, and its output is that value.
fn definitions<I: InputIndicator>(rules: &[Monad<I>]) -> Circuit {
    let operands = |node: &CircuitNode<I>| match &node.borrow().expression {
        Expression::BinOp(_, a, b) => (Rc::clone(a), Rc::clone(b)),
        _ => panic!("a derived column's rule has a new form"),
    };
    let mut flattener = Flattener::default();
    for rule in rules {
        let (column, negated) = operands(&rule.circuit);
        let Expression::Input(column) = column.borrow().expression else {
            panic!("a derived column's rule has a new form");
        };
        let gate = flattener.gate(&operands(&negated).1);
        flattener.inlined.insert(input_of(&column), gate);
        flattener.circuit.outputs.push(gate);
    }
    flattener.circuit
}

/// Applies a flattening function to each of the four kinds of constraint.
macro_rules! each_kind {
    ($flatten:ident, $all:expr) => {
        format::Kinds {
            initial: $flatten(&$all.init),
            consistency: $flatten(&$all.cons),
            transition: $flatten(&$all.tran),
            terminal: $flatten(&$all.term),
        }
    };
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=src/air/format.rs");
    let mut all = Constraints::all();
    let original = each_kind!(constraints, all);
    // Lowering brings the degree down to four. It moves parts of long constraints into new, derived
    // columns, and returns the rule that defines each of those.
    let lowering = Constraints::default_degree_lowering_info();
    let rules = all.lower_to_target_degree_through_substitutions(lowering);
    let derived_main = each_kind!(definitions, rules.main);
    let derived_aux = each_kind!(definitions, rules.aux);
    let all = all.combine_with_substitution_induced_constraints(rules);
    let air = Air {
        original,
        lowered: each_kind!(constraints, all),
        derived_main,
        derived_aux,
    };
    let path = std::path::Path::new(&std::env::var("OUT_DIR")?).join("air.bin");
    Ok(std::fs::write(path, postcard::to_allocvec(&air)?)?)
}
