//! Formulas for the original aux columns, solved from the constraints that check them. So no aux
//! column is written by hand, and the formulas follow Triton VM's constraints when those change.
//!
//! Let y be an aux column's cell in one row, and y' its cell in the next. A transition constraint
//! that reads both *steps* the column, and is linear in them. Solving it for y' gives
//! `y' = factor·y + term`. A column may have several such constraints, and in each row one is used
//! whose coefficient of y' is not zero there.
//!
//! The *factor* and the *term* may read other aux columns, which must be filled first. So the
//! columns are sorted into *waves*, each of which needs only earlier waves.

use super::{AIR, Circuit, CircuitInput};
use crate::dimensions::ORIGINAL_AUX_COLUMNS;
use crate::field::{Base, Cubic};
use crate::rows::{Expr, Graph};
use num_traits::{ConstOne, ConstZero};
use std::ops::{Add, Mul};
use triton_vm::twenty_first::prelude::Inverse;

/// The aux columns that a constraint reads in the current row and the next. Bit i is for column i.
///
/// Adding or multiplying two of these joins their sets. So evaluating a circuit in this type finds
/// what each of its outputs reads.
#[derive(Clone, Copy, Default)]
struct Reads {
    current: u64,
    next: u64,
}

impl Reads {
    /// What each constraint of the circuit reads.
    fn of_each(circuit: &Circuit, challenges: &[Cubic]) -> Vec<Self> {
        let input = |input: CircuitInput| {
            let bit = if input.is_aux { 1 << input.column } else { 0 };
            let (current, next) = if input.is_next { (0, bit) } else { (bit, 0) };
            Self { current, next }
        };
        circuit.evaluate(challenges, |_| Self::default(), input)
    }

    fn union(self, other: Self) -> Self {
        Self {
            current: self.current | other.current,
            next: self.next | other.next,
        }
    }

    /// The columns that the constraint steps: those that it reads in both rows. The processor's
    /// constraints are sums over all instructions, and so may step several, but only one in any
    /// row.
    fn steps(self) -> u64 {
        self.current & self.next
    }

    /// The columns that the constraint reads in only one of the rows. They must be filled before it
    /// can be solved.
    fn needs(self) -> u64 {
        self.current ^ self.next
    }
}

impl Add for Reads {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        self.union(other)
    }
}

impl Mul for Reads {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        self.union(other)
    }
}

/// A value as a linear function of the column that is being solved for:
/// `constant + current·y + next·y'`.
#[derive(Clone, Copy)]
struct Linear<'g> {
    constant: Expr<'g>,
    current: Expr<'g>,
    next: Expr<'g>,
}

impl Add for Linear<'_> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self {
            constant: self.constant + other.constant,
            current: self.current + other.current,
            next: self.next + other.next,
        }
    }
}

/// The constraints are linear in y and y', so at most one of the two operands holds them. The
/// product therefore has no term of degree two.
impl Mul for Linear<'_> {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        Self {
            constant: self.constant * other.constant,
            current: self.current * other.constant + self.constant * other.current,
            next: self.next * other.constant + self.constant * other.next,
        }
    }
}

/// Aux columns that can be filled together, as they need only the columns of earlier waves.
pub(crate) struct Wave<'g> {
    pub(crate) columns: Vec<usize>,
    /// Two expressions for each column: its factor, and then its term.
    pub(crate) steps: Vec<Expr<'g>>,
}

/// All original aux columns with their formulas, in the order in which they can be filled.
pub(crate) fn waves<'g>(graph: &'g Graph, challenges: &[Cubic]) -> Vec<Wave<'g>> {
    let reads = Reads::of_each(&AIR.original.transition, challenges);
    let steps_column = |reads: &Reads, column: usize| reads.steps() >> column & 1 == 1;
    let mut waves = Vec::new();
    // A bit for each column of the waves so far.
    let mut filled = 0u64;
    while (filled.count_ones() as usize) < ORIGINAL_AUX_COLUMNS {
        let is_ready = |&column: &usize| {
            let mut own = reads.iter().filter(|it| steps_column(it, column));
            filled >> column & 1 == 0 && own.all(|it| it.needs() & !filled == 0)
        };
        let columns: Vec<usize> = (0..ORIGINAL_AUX_COLUMNS).filter(is_ready).collect();
        assert!(!columns.is_empty(), "the aux columns need one another");
        let step = |&column: &usize| {
            let equations = linear_in(column, filled, graph, challenges).into_iter();
            let own = equations
                .zip(&reads)
                .filter(|(_, it)| steps_column(it, column));
            solve(own.map(|(equation, _)| equation))
        };
        let steps = columns.iter().flat_map(step).collect();
        filled |= columns.iter().map(|column| 1 << column).sum::<u64>();
        waves.push(Wave { columns, steps });
    }
    waves
}

/// Each transition constraint as a linear function of this aux column. The main columns and the aux
/// columns in the set `filled` are read from the row. Every other aux column is taken as zero.
fn linear_in<'g>(
    column: usize,
    filled: u64,
    graph: &'g Graph,
    challenges: &[Cubic],
) -> Vec<Linear<'g>> {
    let zero = graph.constant(Base::ZERO);
    let one = graph.constant(Base::ONE);
    let known = |constant| Linear {
        constant,
        current: zero,
        next: zero,
    };
    let input = |input: CircuitInput| match input {
        CircuitInput { is_aux: false, .. } => known(input.in_graph(graph)),
        CircuitInput { is_next: true, .. } if input.column == column => Linear {
            next: one,
            ..known(zero)
        },
        _ if input.column == column => Linear {
            current: one,
            ..known(zero)
        },
        _ if filled >> input.column & 1 == 1 => known(input.in_graph(graph)),
        _ => known(zero),
    };
    let constant = |value| known(graph.constant(value));
    AIR.original
        .transition
        .evaluate(challenges, constant, input)
}

/// Solves for y', and returns the factor and the term. Each row uses the last equation whose
/// coefficient of y' is not zero there. A tape has no branches, so the choice is made by
/// arithmetic.
fn solve<'g>(equations: impl Iterator<Item = Linear<'g>>) -> [Expr<'g>; 2] {
    let later_if_usable = |earlier: Linear<'g>, later: Linear<'g>| {
        let is_useless = later.next.is_zero();
        let pick = |earlier, later| later + is_useless * (earlier - later);
        Linear {
            constant: pick(earlier.constant, later.constant),
            current: pick(earlier.current, later.current),
            next: pick(earlier.next, later.next),
        }
    };
    let equation = equations
        .reduce(later_if_usable)
        .expect("each aux column has a constraint");
    let scale = -equation.next.inverse();
    [equation.current * scale, equation.constant * scale]
}

/// The first row of the original aux columns, solved on the host from the initial constraints.
/// `main` is the main table's first row.
///
/// The columns are solved in order. A constraint is linear in the column at hand, so its values
/// with 0 and with 1 in that cell give its root.
pub(crate) fn first_row(main: &[Base], challenges: &[Cubic]) -> Vec<Cubic> {
    let circuit = &AIR.original.initial;
    let reads = Reads::of_each(circuit, challenges);
    let mut aux = vec![Cubic::ZERO; ORIGINAL_AUX_COLUMNS];
    for column in 0..aux.len() {
        let [at_zero, at_one] = [Cubic::ZERO, Cubic::ONE].map(|guess| {
            aux[column] = guess;
            let input = |it: CircuitInput| {
                if it.is_aux {
                    aux[it.column]
                } else {
                    main[it.column].lift()
                }
            };
            circuit.evaluate(challenges, |it| it, input)
        });
        // A constraint settles this column if it depends on it, and reads no later one.
        let settles = |&i: &usize| reads[i].current >> column == 1 && at_zero[i] != at_one[i];
        let root = |i: usize| at_zero[i] * (at_zero[i] - at_one[i]).inverse_or_zero();
        // Some constraint does, but for challenges of negligible chance. With those the cell stays
        // zero, and the verifier refuses the proof.
        aux[column] = (0..reads.len()).find(settles).map_or(Cubic::ZERO, root);
    }
    aux
}
