//! Moving words between the host and the GPU.
//!
//! The host works in rows, and a matrix is stored by columns. So an upload goes from a mapped
//! *staging* buffer to an *inbox* on the card, from which a shader spreads the rows over the
//! columns. A download is gathered into an *outbox*, and copied from there to a buffer that the
//! host can map.

use super::params::GatherParams;
use super::queue::buffer;
use super::{Matrix, ProofGpu, ShaderCall, View};
use crate::field::Base;
use crate::{Error, Result};
use num_traits::ConstZero;
use rayon::prelude::*;
use std::ops::Range;
use tip5_gpu::wgpu::{self, BufferUsages as Usage, WriteOnly};

/// The most words that are uploaded in one submission.
const PIECE: usize = 1 << 21;
/// The words that one thread handles at a time. They are few enough to stay in its cache.
const GRAIN: usize = 1 << 14;
/// The host fills one staging buffer while the others cross the bus.
const STAGING_BUFFERS: usize = 3;

/// A function that makes the rows of an upload. It is given the index of a row and cells that hold
/// zeros, and fills the cells with that row and those after it, end to end.
pub(crate) type RowSource<'a> = &'a (dyn Fn(usize, &mut [Base]) + Sync);

impl ProofGpu {
    /// Uploads raw words, which need not be field elements, as a matrix of one column.
    pub(crate) fn list(&self, words: &[u64]) -> Result<Matrix> {
        let matrix = self.matrix(1, words.len())?;
        // wgpu does a `write_buffer` before all commands of the next submission. The buffer may
        // come from the pool, with commands recorded that clear it or read its old words. So those
        // commands are submitted first.
        self.submit();
        self.queue
            .write_buffer(&matrix.buffer, 0, bytemuck::cast_slice(words));
        Ok(matrix)
    }

    /// Fills targets that stand side by side, from rows that lie end to end.
    pub(crate) fn upload(&self, cells: &[Base], targets: &[View<'_>]) -> Result<()> {
        let width = View::total_width(targets);
        assert_eq!(cells.len(), width * targets[0].height);
        self.upload_from(targets, &|first_row, rows| {
            rows.copy_from_slice(&cells[first_row * width..][..rows.len()]);
        })
    }

    /// Fills targets that stand side by side, with rows that all cores make as they are needed.
    pub(crate) fn upload_from(&self, targets: &[View<'_>], source: RowSource<'_>) -> Result<()> {
        let width = View::total_width(targets);
        let height = targets[0].height;
        let rows_per_piece = PIECE / width;
        let inbox = self.matrix(1, PIECE.min((width * height).next_power_of_two()))?;
        for first_row in (0..height).step_by(rows_per_piece) {
            let rows = first_row..height.min(first_row + rows_per_piece);
            let piece = inbox.rows_from(0, width).rows(0, rows.len());
            let parts = Vec::from_iter(targets.iter().map(|it| it.rows(first_row, rows.len())));
            let staging = self.filled_staging(source, rows, width)?;
            let bytes = 8 * (piece.width * piece.height) as u64;
            self.copy_bytes(&staging, &inbox.buffer, 0, bytes);
            self.spread(piece, &parts);
            let submission = self.submit();
            staging.map_async(wgpu::MapMode::Write, .., drop);
            self.staging.borrow_mut().0.push_back((staging, submission));
        }
        self.check()
    }

    /// Writes `row` to every row of targets that stand side by side.
    pub(crate) fn upload_repeated(&self, row: &[Base], targets: &[View<'_>]) -> Result<()> {
        let words = Vec::from_iter(row.iter().map(Base::raw_u64));
        let inbox = self.list(&words)?;
        self.spread(inbox.rows_from(0, row.len()), targets);
        self.check()
    }

    /// Copies the source's columns to targets that stand side by side.
    fn spread(&self, source: View<'_>, targets: &[View<'_>]) {
        let mut column = 0;
        for target in targets {
            self.copy(source.columns(column, target.width), *target);
            column += target.width;
        }
    }

    /// Returns an unmapped staging buffer that holds these rows of the source. Once there are
    /// enough buffers it reuses the oldest, unless that is too small.
    fn filled_staging(
        &self,
        source: RowSource<'_>,
        rows: Range<usize>,
        width: usize,
    ) -> Result<wgpu::Buffer> {
        let used = &mut self.staging.borrow_mut().0;
        let has_enough = used.len() == STAGING_BUFFERS;
        let bytes = 8 * (rows.len() * width) as u64;
        let oldest = used.pop_front_if(|_| has_enough);
        let staging = match oldest.filter(|(staging, _)| staging.size() >= bytes) {
            Some((staging, submission)) => {
                self.wait_for(submission);
                staging
            }
            None => {
                let usage = Usage::MAP_WRITE | Usage::COPY_SRC;
                buffer(&self.device, bytes.next_power_of_two(), usage)
            }
        };
        self.check()?;
        let mapped = staging.get_mapped_range_mut(..bytes);
        // While this thread waits for the other cores, rayon may give it any long task of their
        // pool. That silence must not be taken for a hung GPU.
        self.monitor.on_host();
        write(mapped.map_err(Error::gpu)?.slice(..), source, rows, width);
        self.monitor.on_gpu();
        staging.unmap();
        Ok(staging)
    }

    /// Downloads each view in turn, as rows that lie end to end. Like every download, it waits for
    /// all work so far.
    pub(crate) fn download(&self, views: &[View<'_>]) -> Result<Vec<Base>> {
        let words = |view: &View<'_>| view.width * view.height;
        let outbox = self.matrix(1, views.iter().map(words).sum())?;
        let mut start = 0;
        for view in views {
            let target = outbox.rows_from(start, view.width).rows(0, view.height);
            self.copy(*view, target);
            start += words(view);
        }
        self.download_columns(&[outbox])
    }

    /// Downloads, for each matrix in turn, the first `width` words of each of these rows.
    pub(crate) fn download_rows(
        &self,
        matrices: &[Matrix],
        width: usize,
        rows: &[usize],
    ) -> Result<Vec<Base>> {
        assert!(matrices.iter().all(|it| width <= it.width));
        assert!(rows.iter().all(|&row| row < matrices[0].height));
        let list = self.list(&Vec::from_iter(rows.iter().map(|&row| row as u64)))?;
        let outbox = self.matrix(matrices.len(), width * rows.len())?;
        for (index, matrix) in matrices.iter().enumerate() {
            let params = GatherParams {
                source_height: matrix.height as u32,
                width: width as u32,
                row_count: rows.len() as u32,
                target_start: (index * outbox.height) as u32,
            };
            let workgroups = [rows.len().div_ceil(256), width];
            let call = ShaderCall::Gather {
                params,
                rows: &list,
                source: matrix,
                destination: &outbox,
            };
            self.dispatch(call, workgroups);
        }
        self.download_columns(&[outbox])
    }

    /// Downloads each matrix in turn as it is stored, with its columns end to end.
    pub(crate) fn download_columns<'m>(
        &self,
        matrices: impl IntoIterator<Item = &'m Matrix> + Clone,
    ) -> Result<Vec<Base>> {
        let buffers = || matrices.clone().into_iter().map(|it| &it.buffer);
        let bytes = buffers().map(wgpu::Buffer::size).sum();
        let readback = buffer(&self.device, bytes, Usage::MAP_READ | Usage::COPY_DST);
        let mut offset = 0;
        for buffer in buffers() {
            self.copy_bytes(buffer, &readback, offset, buffer.size());
            offset += buffer.size();
        }
        self.submit();
        readback.map_async(wgpu::MapMode::Read, .., drop);
        self.finish()?;
        let mapped = readback.get_mapped_range(..).map_err(Error::gpu)?;
        let words = mapped.as_chunks().0.par_iter().with_min_len(GRAIN);
        Ok(words
            .map(|&word| Base::from_raw_u64(u64::from_le_bytes(word)))
            .collect())
    }
}

/// Has all cores make these rows, and write their words to the mapped buffer. It halves the rows
/// until a part has at most `GRAIN` words.
fn write(mut target: WriteOnly<'_, [u8]>, source: RowSource<'_>, rows: Range<usize>, width: usize) {
    if rows.len() * width <= GRAIN {
        let mut cells = vec![Base::ZERO; rows.len() * width];
        source(rows.start, &mut cells);
        let words: Vec<u64> = cells.into_iter().map(|cell| cell.raw_u64()).collect();
        return target.copy_from_slice(bytemuck::cast_slice(&words));
    }
    let middle = rows.start + rows.len() / 2;
    let (left, right) = target.split_at(8 * (middle - rows.start) * width);
    rayon::join(
        || write(left, source, rows.start..middle, width),
        || write(right, source, middle..rows.end, width),
    );
}
