//! Where the results of a request go.

use super::Request;
use crate::tip5::DIGEST;
use rayon::prelude::*;

/// The memory that takes a request's results.
///
/// The results form levels. The level at height 0 has a result for each item, and each fold adds a
/// level with half as many. An output keeps the highest one or more of these levels.
pub(crate) struct Output<'a> {
    /// The levels that are kept, lowest first. The last one is the top.
    pub(crate) levels: Vec<&'a mut [u64]>,
    /// The height of `levels[0]`.
    pub(crate) lowest: u32,
    /// The number of words in one result.
    width: usize,
}

impl<'a> Output<'a> {
    /// Keeps only the top level. If the request has no folds, that level is the items' own results.
    pub(crate) fn top(request: &Request<'_>, level: &'a mut [u64]) -> Self {
        Self {
            levels: vec![level],
            lowest: request.folds,
            width: request.task.result_words(),
        }
    }

    /// Keeps every level, in the `nodes` of a Merkle tree whose leaves are the items' digests. The
    /// leaves are the second half of `nodes`, their parents the quarter before that, and so on.
    pub(crate) fn tree(request: &Request<'_>, mut nodes: &'a mut [u64]) -> Self {
        let level = |_| nodes.split_off_mut(nodes.len() / 2..).unwrap_or_default();
        Self {
            levels: (0..=request.folds).map(level).collect(),
            lowest: 0,
            width: DIGEST,
        }
    }

    /// Splits off the output of the first `count` items, which must make whole subtrees.
    pub(crate) fn take_front(&mut self, count: usize) -> Self {
        let front = |(level, height): (&mut &'a mut [u64], u32)| {
            let (front, rest) = std::mem::take(level).split_at_mut((count >> height) * self.width);
            *level = rest;
            front
        };
        Self {
            levels: self
                .levels
                .iter_mut()
                .zip(self.lowest..)
                .map(front)
                .collect(),
            ..*self
        }
    }

    /// The number of words in all the levels that are kept.
    pub(crate) fn len(&self) -> usize {
        self.levels.iter().map(|level| level.len()).sum()
    }
}

/// Fills these levels from bytes that hold them end to end.
pub(crate) fn copy_on_all_cores(levels: &mut [&mut [u64]], mut bytes: &[u8]) {
    /// The bytes that one thread copies at a time. Fresh pages are slow to write, so even a small
    /// copy is worth sharing.
    const GRAIN: usize = 1 << 16;
    let mut parts = Vec::new();
    for level in levels {
        let level: &mut [u8] = bytemuck::cast_slice_mut(level);
        let (now, later) = bytes.split_at(level.len());
        parts.extend(level.chunks_mut(GRAIN).zip(now.chunks(GRAIN)));
        bytes = later;
    }
    parts
        .into_par_iter()
        .for_each(|(to, from)| to.copy_from_slice(from));
}
