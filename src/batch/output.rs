//! Where the results of a request go.

use super::Request;
use crate::tip5::DIGEST;
use rayon::prelude::*;

/// The highest levels of a request's results. Level 0 has a result for each item, and each fold
/// adds a level with half as many.
pub(crate) struct Output<'a> {
    /// The levels that are kept, lowest first. The last one is the top.
    pub(crate) levels: Vec<&'a mut [u64]>,
    /// The height of the first of them.
    pub(crate) lowest: u32,
    /// The words of one result.
    width: usize,
}

impl<'a> Output<'a> {
    /// Keeps the top level alone, which with no folds is the items' results.
    pub(crate) fn top(request: &Request<'_>, level: &'a mut [u64]) -> Self {
        Self {
            levels: vec![level],
            lowest: request.folds,
            width: request.task.result_words(),
        }
    }

    /// Keeps every level, in the nodes of a tree whose leaves are the items' digests.
    pub(crate) fn tree(request: &Request<'_>, mut nodes: &'a mut [u64]) -> Self {
        let level = |_| (nodes.split_off_mut(nodes.len() / 2..)).unwrap_or_default();
        Self {
            levels: (0..=request.folds).map(level).collect(),
            lowest: 0,
            width: DIGEST,
        }
    }

    /// Splits off the part for the first `count` items, which are whole subtrees.
    pub(crate) fn take_front(&mut self, count: usize) -> Self {
        let front = |(level, height): (&mut &'a mut [u64], u32)| {
            let (front, rest) = std::mem::take(level).split_at_mut((count >> height) * self.width);
            *level = rest;
            front
        };
        Self {
            levels: (self.levels.iter_mut().zip(self.lowest..).map(front)).collect(),
            ..*self
        }
    }

    /// The words of all its levels.
    pub(crate) fn len(&self) -> usize {
        self.levels.iter().map(|level| level.len()).sum()
    }
}

/// Fills these levels from bytes that hold them end to end.
pub(crate) fn copy_on_all_cores(levels: &mut [&mut [u64]], mut bytes: &[u8]) {
    /// The bytes that one thread takes. It is small because fresh pages are slow to write.
    const GRAIN: usize = 1 << 16;
    let mut parts = Vec::new();
    for level in levels {
        let level: &mut [u8] = bytemuck::cast_slice_mut(level);
        let (now, later) = bytes.split_at(level.len());
        parts.extend(level.chunks_mut(GRAIN).zip(now.chunks(GRAIN)));
        bytes = later;
    }
    (parts.into_par_iter()).for_each(|(to, from)| to.copy_from_slice(from));
}
