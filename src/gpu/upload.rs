//! Copying items into a mapped buffer, on every core.

use crate::batch::Items;
use std::ops::Range;
use wgpu::WriteOnly;

/// Up to this many bytes, one thread copies them sooner than it could share the work.
const GRAIN: usize = 1 << 18;

/// The *bounds* of these ragged items: the word at which each starts in the upload, and then the
/// word at which the last one ends. The upload begins with this list, and the bounds count it. The
/// list is empty if the items are not ragged.
pub(super) fn bounds(items: &Items<'_>, range: &Range<usize>) -> Vec<u64> {
    if !items.is_ragged() {
        return Vec::new();
    }
    let mut bounds = vec![range.len() as u64 + 1];
    for item in range.clone() {
        bounds.push(bounds[bounds.len() - 1] + items.length(item) as u64);
    }
    bounds
}

/// Copies these items into an upload buffer. Rows stay rows and columns stay columns. Ragged items
/// follow their `bounds`.
pub(super) fn fill(
    to: WriteOnly<'_, [u8]>,
    items: &Items<'_>,
    range: &Range<usize>,
    bounds: &[u64],
) {
    match items {
        Items::Rows(words, width) => {
            let rows = &words[range.start * width..range.end * width];
            copy_in(to, bytemuck::cast_slice(rows));
        }
        Items::Columns(columns, degree) => {
            let part = |index: usize| &columns[index][range.start * degree..range.end * degree];
            let start = |index: usize| index * range.len() * degree;
            gather(to, 0..columns.len(), &start, &part);
        }
        Items::Ragged(slices) => {
            let (head, rest) = to.split_at(size_of_val(bounds));
            copy_in(head, bytemuck::cast_slice(bounds));
            let start = |item: usize| bounds[item - range.start] as usize;
            gather(rest, range.clone(), &start, &|item| slices.get(item));
        }
    }
}

fn copy_in(mut to: WriteOnly<'_, [u8]>, from: &[u8]) {
    if from.len() <= GRAIN {
        return to.copy_from_slice(from);
    }
    let middle = from.len() / 2 / 4096 * 4096;
    let (left, right) = to.split_at(middle);
    let (first, second) = from.split_at(middle);
    rayon::join(|| copy_in(left, first), || copy_in(right, second));
}

/// Copies `part(i)` for each `i` of `parts`, end to end. `start(i)` is the number of words before
/// part `i`. Only its differences are used, so it may count from anywhere.
fn gather<'a>(
    mut to: WriteOnly<'_, [u8]>,
    parts: Range<usize>,
    start: &(impl Fn(usize) -> usize + Sync),
    part: &(impl Fn(usize) -> &'a [u64] + Sync),
) {
    let offset = |index: usize| (start(index) - start(parts.start)) * size_of::<u64>();
    if to.len() <= GRAIN || parts.len() == 1 {
        for index in parts.clone() {
            let room = to.slice(offset(index)..offset(index + 1));
            copy_in(room, bytemuck::cast_slice(part(index)));
        }
    } else {
        let middle = parts.start.midpoint(parts.end);
        let (left, right) = to.split_at(offset(middle));
        rayon::join(
            || gather(left, parts.start..middle, start, part),
            || gather(right, middle..parts.end, start, part),
        );
    }
}
