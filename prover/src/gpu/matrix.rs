//! Matrices of words on the GPU, and views of parts of them.

use super::pool::{Kind, Place, SharedPool};
use std::ops::Range;
use tip5_gpu::wgpu;

/// A matrix of 64-bit words, whose columns lie end to end in one buffer. It starts as zeros.
pub(crate) struct Matrix {
    pub(crate) width: usize,
    pub(crate) height: usize,
    pub(super) place: Place,
    pub(super) buffer: wgpu::Buffer,
    /// Where its buffer goes when it is dropped.
    pub(super) pool: SharedPool,
}

impl Drop for Matrix {
    fn drop(&mut self) {
        let kind = Kind::new(self.place, self.width, self.height);
        self.pool.lock().give_back(kind, &self.buffer);
    }
}

impl Matrix {
    pub(super) fn is_spilled(&self) -> bool {
        self.place == Place::Host
    }

    pub(crate) fn view(&self) -> View<'_> {
        View {
            matrix: self,
            start: 0,
            column_step: self.height,
            row_step: 1,
            width: self.width,
            height: self.height,
        }
    }

    /// Views the buffer from word `start` on as rows of this width that lie end to end, whatever
    /// the matrix's own shape. The host reads and writes cells in that order.
    pub(crate) fn rows_from(&self, start: usize, width: usize) -> View<'_> {
        View {
            start,
            column_step: 1,
            row_step: width,
            width,
            height: (self.width * self.height - start) / width,
            ..self.view()
        }
    }
}

/// Some of a matrix's words, arranged as columns and rows. The view's cell (column, row) is word
/// `start + column·column_step + row·row_step` of the matrix.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(super) matrix: &'a Matrix,
    pub(super) start: usize,
    pub(super) column_step: usize,
    pub(super) row_step: usize,
    pub(crate) width: usize,
    pub(crate) height: usize,
}

impl View<'_> {
    pub(crate) fn columns(self, first: usize, width: usize) -> Self {
        assert!(first + width <= self.width);
        let start = self.start + first * self.column_step;
        Self {
            start,
            width,
            ..self
        }
    }

    pub(crate) fn rows(self, first: usize, height: usize) -> Self {
        assert!(first + height <= self.height);
        let start = self.start + first * self.row_step;
        Self {
            start,
            height,
            ..self
        }
    }

    /// Every `parts`-th row from `index` on: rows `index`, `index + parts` and so on.
    pub(crate) fn part(self, index: usize, parts: usize) -> Self {
        Self {
            row_step: self.row_step * parts,
            ..self.rows(index, self.height / parts)
        }
    }

    pub(crate) fn total_width(views: &[Self]) -> usize {
        views.iter().map(|view| view.width).sum()
    }

    /// Treats the views as one wide table, side by side, and returns views of a range of its
    /// columns.
    pub(crate) fn select(views: &[Self], columns: Range<usize>) -> Vec<Self> {
        let mut selected = Vec::new();
        let mut first = 0;
        for view in views {
            let shared = columns.start.max(first)..columns.end.min(first + view.width);
            if !shared.is_empty() {
                selected.push(view.columns(shared.start - first, shared.len()));
            }
            first += view.width;
        }
        selected
    }
}
