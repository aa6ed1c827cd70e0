//! Room on the card for one spilled matrix at a time.
//!
//! A shader can reach a matrix in the host's memory, but each access crosses the bus. Work that
//! goes over such a matrix more than once is faster on a copy in the *dock*.

use super::{Matrix, ProofGpu};
use crate::Result;

pub(crate) struct Dock<'a> {
    gpu: &'a ProofGpu,
    room: Option<Matrix>,
}

impl<'a> Dock<'a> {
    /// A dock that can hold any one of these matrices. The spilled ones must be of one height. It
    /// takes no memory if none is spilled.
    pub(crate) fn new<'m>(
        gpu: &'a ProofGpu,
        matrices: impl IntoIterator<Item = &'m Matrix>,
    ) -> Result<Self> {
        let widest = matrices
            .into_iter()
            .filter(|it| it.is_spilled())
            .max_by_key(|it| it.width);
        let room = widest
            .map(|it| gpu.matrix(it.width, it.height))
            .transpose()?;
        Ok(Self { gpu, room })
    }

    /// Returns the matrix itself if it is on the card. Otherwise it copies the matrix to the dock's
    /// first columns and returns the dock, which may be wider.
    pub(crate) fn fetch<'m>(&'m self, matrix: &'m Matrix) -> &'m Matrix {
        let Some(room) = self.room_for(matrix) else {
            return matrix;
        };
        self.gpu.copy_columns(matrix, room);
        room
    }

    /// Copies the dock back to a spilled matrix, to keep changes to what [`Self::fetch`] returned.
    pub(crate) fn put_back(&self, matrix: &Matrix) {
        if let Some(room) = self.room_for(matrix) {
            self.gpu.copy_columns(room, matrix);
        }
    }

    fn room_for(&self, matrix: &Matrix) -> Option<&Matrix> {
        self.room.as_ref().filter(|_| matrix.is_spilled())
    }
}
