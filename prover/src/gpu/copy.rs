//! Copying between matrices, and between views of them.

use super::params::CopyParams;
use super::{Matrix, ProofGpu, ShaderCall, View};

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
