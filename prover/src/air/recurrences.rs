//! The original aux columns, solved from the constraints that check them.
//!
//! Each constraint is linear in each such column y. So a row and the next give
//! `y' = factor·y + term`, from whichever constraint has a coefficient on y' in that row.

use super::{AIR, Circuit, CircuitInput, ORIGINAL_AUX_COLUMNS};
use crate::field::{Base, Cubic};
use crate::rows::{Expr, Graph};
use num_traits::{ConstOne, ConstZero};
use std::ops::{Add, Mul};
use triton_vm::twenty_first::prelude::Inverse;

/// The aux columns that a constraint reads, as bits.
#[derive(Clone, Copy, Default)]
struct Reads {
    current: u64,
    next: u64,
}

impl Reads {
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

    /// The columns that it steps. The processor's constraints are sums over all instructions, and
    /// so may step several, but only one in any row.
    fn steps(self) -> u64 {
        self.current & self.next
    }

    /// The columns that must be filled before it can be solved.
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

/// At most one factor holds y or y'.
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

/// Columns that need only those of earlier waves, and each one's factor and term.
pub(crate) struct Wave<'g> {
    pub(crate) columns: Vec<usize>,
    pub(crate) steps: Vec<Expr<'g>>,
}

pub(crate) fn waves<'g>(graph: &'g Graph, challenges: &[Cubic]) -> Vec<Wave<'g>> {
    let reads = Reads::of_each(&AIR.original.transition, challenges);
    let steps = |reads: &Reads, column: usize| reads.steps() >> column & 1 == 1;
    let (mut waves, mut filled) = (Vec::new(), 0u64);
    while (filled.count_ones() as usize) < ORIGINAL_AUX_COLUMNS {
        let is_ready = |&column: &usize| {
            let mut own = reads.iter().filter(|it| steps(it, column));
            filled >> column & 1 == 0 && own.all(|it| it.needs() & !filled == 0)
        };
        let columns: Vec<usize> = (0..ORIGINAL_AUX_COLUMNS).filter(is_ready).collect();
        assert!(!columns.is_empty(), "the aux columns need one another");
        let step = |&column: &usize| {
            let equations = linear_in(column, filled, graph, challenges).into_iter();
            let own = equations.zip(&reads).filter(|(_, it)| steps(it, column));
            solve(own.map(|(equation, _)| equation))
        };
        let steps = columns.iter().flat_map(step).collect();
        filled |= columns.iter().map(|column| 1 << column).sum::<u64>();
        waves.push(Wave { columns, steps });
    }
    waves
}

/// The transition constraints, with zero for every aux column but this one and the filled ones.
fn linear_in<'g>(
    column: usize,
    filled: u64,
    graph: &'g Graph,
    challenges: &[Cubic],
) -> Vec<Linear<'g>> {
    let (zero, one) = (graph.constant(Base::ZERO), graph.constant(Base::ONE));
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
    (AIR.original.transition).evaluate(challenges, |it| known(graph.constant(it)), input)
}

/// The factor and the term, from the last equation that has y' in the row at hand.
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
    let equation = (equations.reduce(later_if_usable)).expect("each aux column has a constraint");
    let scale = -equation.next.inverse();
    [equation.current * scale, equation.constant * scale]
}

/// The first row of the original aux columns, from that of the main table.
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
        let settles = |&i: &usize| reads[i].current >> column == 1 && at_zero[i] != at_one[i];
        let root = |i: usize| at_zero[i] * (at_zero[i] - at_one[i]).inverse_or_zero();
        // Only challenges of negligible chance leave none. The verifier then refuses the proof.
        aux[column] = (0..reads.len()).find(settles).map_or(Cubic::ZERO, root);
    }
    aux
}
