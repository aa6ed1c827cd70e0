//! Moving words between the host and the GPU.

use super::queue::{Submission, buffer};
use super::{Gpu, Matrix, View};
use crate::field::Base;
use crate::{Error, Result};
use std::collections::VecDeque;
use tip5_gpu::wgpu::{self, BufferUsages as Usage, WriteOnly};

/// The words that go up in one submission.
const PIECE: usize = 1 << 21;
/// The words that one thread writes at a time.
const GRAIN: usize = 1 << 14;

/// Buffers that the host fills in turn. Each is mapped again once its submission has ended.
/// Reusing them is over twice as fast as `write_buffer`.
#[derive(Default)]
pub(super) struct Staging(VecDeque<(wgpu::Buffer, Submission)>);

impl Gpu {
    /// One column of any words.
    pub(crate) fn list(&self, words: &[u64]) -> Result<Matrix> {
        let matrix = self.matrix(1, words.len())?;
        (self.queue).write_buffer(&matrix.buffer, 0, bytemuck::cast_slice(words));
        Ok(matrix)
    }

    /// Fills targets that stand side by side, from rows that lie end to end. One row repeats.
    pub(crate) fn upload(&self, cells: &[Base], targets: &[View<'_>]) -> Result<()> {
        let width = View::total_width(targets);
        let inbox = self.matrix(1, cells.len().min(PIECE))?;
        let rows_per_piece = PIECE / width;
        for (index, piece) in cells.chunks(rows_per_piece * width).enumerate() {
            let staging = self.filled_staging(piece)?;
            self.copy_bytes(&staging, &inbox.buffer, 8 * piece.len() as u64);
            let (source, mut column) = (inbox.rows_from(0, width).rows(0, piece.len() / width), 0);
            for target in targets {
                let rows = if cells.len() == width {
                    target.height
                } else {
                    source.height
                };
                self.copy(
                    source.columns(column, target.width),
                    target.rows(index * rows_per_piece, rows),
                );
                column += target.width;
            }
            let submission = self.submit();
            staging.map_async(wgpu::MapMode::Write, .., drop);
            self.staging.borrow_mut().0.push_back((staging, submission));
        }
        self.check()
    }

    fn filled_staging(&self, piece: &[Base]) -> Result<wgpu::Buffer> {
        let used = &mut self.staging.borrow_mut().0;
        let count = used.len();
        let staging = match used.pop_front_if(|_| count == 3) {
            Some((staging, submission)) => {
                self.wait_for(submission);
                staging
            }
            None => buffer(
                &self.device,
                8 * PIECE as u64,
                Usage::MAP_WRITE | Usage::COPY_SRC,
            ),
        };
        self.check()?;
        let mapped = staging.get_mapped_range_mut(..8 * piece.len() as u64);
        write(mapped.map_err(Error::gpu)?.slice(..), piece);
        staging.unmap();
        Ok(staging)
    }

    /// The rows of each view, end to end. It waits for all work so far.
    pub(crate) fn download(&self, views: &[View<'_>]) -> Result<Vec<Base>> {
        let words = |view: &View<'_>| view.width * view.height;
        let outbox = self.matrix(1, views.iter().map(words).sum())?;
        let mut start = 0;
        for view in views {
            self.copy(
                *view,
                outbox.rows_from(start, view.width).rows(0, view.height),
            );
            start += words(view);
        }
        let size = outbox.buffer.size();
        let readback = buffer(&self.device, size, Usage::MAP_READ | Usage::COPY_DST);
        self.copy_bytes(&outbox.buffer, &readback, size);
        self.submit();
        readback.map_async(wgpu::MapMode::Read, .., drop);
        self.finish()?;
        let bytes = readback.get_mapped_range(..).map_err(Error::gpu)?;
        let word = |&bytes: &[u8; 8]| Base::from_raw_u64(u64::from_le_bytes(bytes));
        Ok(bytes.as_chunks().0.iter().map(word).collect())
    }
}

fn write(mut target: WriteOnly<'_, [u8]>, cells: &[Base]) {
    if cells.len() <= GRAIN {
        let words: Vec<u64> = cells.iter().map(|cell| cell.raw_u64()).collect();
        return target.copy_from_slice(bytemuck::cast_slice(&words));
    }
    let (first, second) = cells.split_at(cells.len() / 2);
    let (left, right) = target.split_at(8 * first.len());
    rayon::join(|| write(left, first), || write(right, second));
}
