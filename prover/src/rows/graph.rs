//! Expressions over the cells of a row and the next. Equal ones are made once.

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

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum ExprNode {
    Constant(Cubic),
    Cell { slot: usize, is_next: bool },
    Point,
    Inverse(usize),
    IsZero(usize),
    Binary(Binary, usize, usize),
}

/// Each node, and whether its value may lie outside the base field.
pub(super) type ExprNodes = indexmap::IndexSet<(ExprNode, bool), foldhash::fast::RandomState>;

pub(crate) struct Graph(pub(super) RefCell<ExprNodes>);

/// Every graph begins with these constants.
const ZERO: usize = 0;
const ONE: usize = 1;
const MINUS_ONE: usize = 2;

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

    fn intern(&self, node: ExprNode, is_cubic: bool) -> Expr<'_> {
        self.at(self.0.borrow_mut().insert_full((node, is_cubic)).0)
    }

    pub(crate) fn constant(&self, value: impl Into<Cubic>) -> Expr<'_> {
        let value = value.into();
        self.intern(ExprNode::Constant(value), value.unlift().is_none())
    }

    /// A cubic cell takes three slots.
    pub(crate) fn cell(&self, slot: usize, is_cubic: bool, is_next: bool) -> Expr<'_> {
        self.intern(ExprNode::Cell { slot, is_next }, is_cubic)
    }

    /// The cubic column with this index, in a workspace that has only such columns.
    pub(crate) fn cubic(&self, index: usize) -> Expr<'_> {
        self.cell(3 * index, true, false)
    }

    /// The row's point.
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

    /// Zero gives zero.
    pub(crate) fn inverse(self) -> Self {
        (self.graph).intern(ExprNode::Inverse(self.index), self.is_cubic())
    }

    /// One or zero.
    pub(crate) fn is_zero(self) -> Self {
        self.graph.intern(ExprNode::IsZero(self.index), false)
    }

    /// x, if this is −x.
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
            // The circuits have no subtraction, and write it with a factor of −1.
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
