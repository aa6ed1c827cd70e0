//! Matrices of words on the GPU, views of parts of them, and copying between views.

use super::params::CopyParams;
use super::pool::{Place, SharedPool};
use super::{ProofGpu, ShaderCall};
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
        self.pool.lock().give_back(self);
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
    matrix: &'a Matrix,
    start: usize,
    column_step: usize,
    row_step: usize,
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

impl ProofGpu {
    /// Fills the target from a source of the same width, which must be in another matrix. A shorter
    /// source repeats.
    pub(crate) fn copy(&self, source: View<'_>, target: View<'_>) {
        self.copy_from_row(source, 0, target);
    }

    /// Like [`Self::copy`], but starts at this row of the source, and wraps round to row 0 at its
    /// end.
    pub(crate) fn copy_from_row(&self, source: View<'_>, first_row: usize, target: View<'_>) {
        assert_eq!(source.width, target.width);
        let params = CopyParams {
            source_start: source.start as u32,
            source_column_step: source.column_step as u32,
            source_row_step: source.row_step as u32,
            source_first_row: first_row as u32,
            source_height: source.height as u32,
            target_start: target.start as u32,
            target_column_step: target.column_step as u32,
            target_row_step: target.row_step as u32,
            rows: target.height as u32,
        };
        let workgroups = [target.width, target.height.div_ceil(256)];
        let call = ShaderCall::Copy {
            params,
            source: source.matrix,
            destination: target.matrix,
        };
        self.dispatch(call, workgroups);
    }

    /// Copies as many of the first columns as both matrices have. The matrices must be of one
    /// height. This needs no shader, and so is the fastest way over the bus.
    pub(crate) fn copy_columns(&self, source: &Matrix, target: &Matrix) {
        assert_eq!(source.height, target.height);
        let bytes = source.buffer.size().min(target.buffer.size());
        self.copy_bytes(&source.buffer, &target.buffer, 0, bytes);
        if source.is_spilled() || target.is_spilled() {
            self.submit();
        }
    }
}
