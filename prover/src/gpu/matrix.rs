//! Columns of words on the GPU, and copying between them.

use super::params::CopyParams;
use super::pool::{Place, SharedPool};
use super::{ProofGpu, ProverShader};
use std::ops::Range;
use tip5_gpu::wgpu;

/// Columns that lie end to end in one buffer. It starts as zeros.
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

    /// Its words from `start` on, as rows that lie end to end.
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

/// Cell (column, row) is word `start + column·column_step + row·row_step` of a matrix.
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

    /// Rows `index`, `index + parts` and so on.
    pub(crate) fn part(self, index: usize, parts: usize) -> Self {
        Self {
            row_step: self.row_step * parts,
            ..self.rows(index, self.height / parts)
        }
    }

    pub(crate) fn total_width(views: &[Self]) -> usize {
        views.iter().map(|view| view.width).sum()
    }

    /// These columns of views that stand side by side.
    pub(crate) fn select(views: &[Self], columns: Range<usize>) -> Vec<Self> {
        let (mut selected, mut first) = (Vec::new(), 0);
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
    /// Fills the target, which is in another matrix. A shorter source repeats.
    pub(crate) fn copy(&self, source: View<'_>, target: View<'_>) {
        self.copy_from_row(source, 0, target);
    }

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
        self.dispatch(
            ProverShader::Copy,
            params,
            &[source.matrix, target.matrix],
            workgroups,
        );
    }

    /// Copies as many of the first columns as both matrices have. They are of one height.
    /// It needs no shader, and so is the fastest way over the bus.
    pub(crate) fn copy_columns(&self, source: &Matrix, target: &Matrix) {
        assert_eq!(source.height, target.height);
        let bytes = source.buffer.size().min(target.buffer.size());
        self.copy_bytes(&source.buffer, &target.buffer, 0, bytes);
        if source.is_spilled() || target.is_spilled() {
            self.submit();
        }
    }
}
