//! Expressions over the cells of a row and the next.
//!
//! They are built with `+`, `-` and `*`, and stored as nodes of a graph. An expression that is
//! built twice gets the same node, and so is computed once. Arithmetic on constants is done at
//! once.

use crate::field::Cubic;
use num_traits::{ConstOne, ConstZero};
use std::cell::RefCell;
use std::ops::{Add, Mul, Neg, Sub};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Binary {
    Add,
    Subtract,
    Multiply,
}

/// One operation or leaf of a graph. Operands are the indices of earlier nodes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum ExprNode {
    Constant(Cubic),
    Cell { slot: usize, is_next: bool },
    Point,
    Inverse(usize),
    IsZero(usize),
    Binary(Binary, usize, usize),
}

/// Each node, and whether its value may lie outside the base field. The set finds an equal node,
/// and keeps the order in which they were added.
pub(super) type ExprNodes = indexmap::IndexSet<(ExprNode, bool), foldhash::fast::RandomState>;

pub(crate) struct Graph(pub(super) RefCell<ExprNodes>);

// The indices of the constants that every graph begins with.
const ZERO: usize = 0;
const ONE: usize = 1;
const MINUS_ONE: usize = 2;

/// A handle to one node of a graph.
#[derive(Clone, Copy)]
pub(crate) struct Expr<'g> {
    pub(super) graph: &'g Graph,
    pub(super) index: usize,
}

impl Graph {
    pub(crate) fn new() -> Self {
        let graph = Self(RefCell::default());
        for value in [Cubic::ZERO, Cubic::ONE, -Cubic::ONE] {
            graph.constant(value);
        }
        graph
    }

    fn at(&self, index: usize) -> Expr<'_> {
        Expr { graph: self, index }
    }

    /// The expression for this node, which is added unless the graph has it already.
    fn intern(&self, node: ExprNode, is_cubic: bool) -> Expr<'_> {
        self.at(self.0.borrow_mut().insert_full((node, is_cubic)).0)
    }

    pub(crate) fn constant(&self, value: impl Into<Cubic>) -> Expr<'_> {
        let value = value.into();
        self.intern(ExprNode::Constant(value), value.unlift().is_none())
    }

    /// The cell in this slot of the row, or with `is_next` of the next row. A cubic cell takes this
    /// slot and the two after it.
    pub(crate) fn cell(&self, slot: usize, is_cubic: bool, is_next: bool) -> Expr<'_> {
        self.intern(ExprNode::Cell { slot, is_next }, is_cubic)
    }

    /// The cubic column with this index, in a workspace that has only such columns.
    pub(crate) fn cubic(&self, index: usize) -> Expr<'_> {
        self.cell(3 * index, true, false)
    }

    /// The row's point x. Whoever runs the tape says what the points are, with [`super::Points`].
    pub(crate) fn point(&self) -> Expr<'_> {
        self.intern(ExprNode::Point, false)
    }

    /// The sum of each term times its weight.
    pub(crate) fn weighted<'g>(
        &'g self,
        terms: impl IntoIterator<Item = Expr<'g>>,
        weights: impl IntoIterator<Item = Cubic>,
    ) -> Expr<'g> {
        let plus = |sum, (term, weight): (Expr<'g>, Cubic)| sum + term * self.constant(weight);
        terms.into_iter().zip(weights).fold(self.at(ZERO), plus)
    }
}

impl<'g> Expr<'g> {
    fn node(self) -> ExprNode {
        self.graph.0.borrow()[self.index].0
    }

    fn is_cubic(self) -> bool {
        self.graph.0.borrow()[self.index].1
    }

    /// The multiplicative inverse, or zero for zero.
    pub(crate) fn inverse(self) -> Self {
        self.graph
            .intern(ExprNode::Inverse(self.index), self.is_cubic())
    }

    /// One where this expression is zero, and zero elsewhere.
    pub(crate) fn is_zero(self) -> Self {
        self.graph.intern(ExprNode::IsZero(self.index), false)
    }

    /// If this expression is −x, returns x.
    fn negated(self) -> Option<Self> {
        match self.node() {
            ExprNode::Binary(Binary::Subtract, ZERO, x) => Some(self.graph.at(x)),
            _ => None,
        }
    }

    fn binary(self, operation: Binary, other: Self) -> Self {
        if let (ExprNode::Constant(a), ExprNode::Constant(b)) = (self.node(), other.node()) {
            return self.graph.constant(match operation {
                Binary::Add => a + b,
                Binary::Subtract => a - b,
                Binary::Multiply => a * b,
            });
        }
        let node = ExprNode::Binary(operation, self.index, other.index);
        self.graph.intern(node, self.is_cubic() || other.is_cubic())
    }
}

impl Add for Expr<'_> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        match (self.index, other.index) {
            (ZERO, _) => other,
            (_, ZERO) => self,
            // Triton VM's circuits write a − b as a + (−1)·b. This turns that back into one
            // subtraction.
            _ => match (self.negated(), other.negated()) {
                (_, Some(x)) => self - x,
                (Some(x), _) => other - x,
                _ => self.binary(Binary::Add, other),
            },
        }
    }
}

impl Sub for Expr<'_> {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        match other.index {
            ZERO => self,
            _ => self.binary(Binary::Subtract, other),
        }
    }
}

impl Neg for Expr<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.graph.at(ZERO) - self
    }
}

impl Mul for Expr<'_> {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        match (self.index, other.index) {
            (ZERO, _) | (_, ONE) => self,
            (_, ZERO) | (ONE, _) => other,
            (MINUS_ONE, _) => -other,
            (_, MINUS_ONE) => -self,
            _ => self.binary(Binary::Multiply, other),
        }
    }
}
