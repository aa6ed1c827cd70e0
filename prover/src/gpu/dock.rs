//! Room on the card for one spilled matrix at a time.

use super::{Matrix, ProofGpu};
use crate::Result;

pub(crate) struct Dock<'a> {
    gpu: &'a ProofGpu,
    room: Option<Matrix>,
}

impl<'a> Dock<'a> {
    /// For any of these, which are of one height. It takes no memory if none is spilled.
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

    /// A matrix on the card that begins with this one's columns.
    pub(crate) fn fetch<'m>(&'m self, matrix: &'m Matrix) -> &'m Matrix {
        let room = self.room_for(matrix);
        room.inspect(|room| self.gpu.copy_columns(matrix, room))
            .unwrap_or(matrix)
    }

    /// Keeps the changes to what `fetch` gave.
    pub(crate) fn put_back(&self, matrix: &Matrix) {
        if let Some(room) = self.room_for(matrix) {
            self.gpu.copy_columns(room, matrix);
        }
    }

    fn room_for(&self, matrix: &Matrix) -> Option<&Matrix> {
        self.room.as_ref().filter(|_| matrix.is_spilled())
    }
}
