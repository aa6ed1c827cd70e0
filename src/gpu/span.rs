//! Parts of buffers, counted in words.

use std::ops::Range;

/// The bytes of a word.
pub(super) const WORD: u64 = 8;

/// A range of words in a buffer.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub(crate) buffer: wgpu::Buffer,
    pub(crate) words: Range<u64>,
}

impl Span {
    pub(crate) fn whole(buffer: &wgpu::Buffer) -> Self {
        let buffer = buffer.clone();
        let words = 0..buffer.size() / WORD;
        Self { buffer, words }
    }

    pub(crate) fn len(&self) -> u64 {
        self.words.end - self.words.start
    }

    /// The `len` words that follow the first `skip` of this span. Panics if they reach past the
    /// span, which stands in for the shaders' own bounds checks, as those are turned off.
    pub(crate) fn part(&self, skip: u64, len: u64) -> Self {
        assert!(skip + len <= self.len(), "a pass reaches past its buffer");
        let buffer = self.buffer.clone();
        let start = self.words.start + skip;
        let words = start..start + len;
        Self { buffer, words }
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let a = &self.words;
        let b = &other.words;
        self.buffer == other.buffer && a.start.max(b.start) < a.end.min(b.end)
    }

    pub(super) fn binding(&self) -> wgpu::BufferBinding<'_> {
        wgpu::BufferBinding {
            buffer: &self.buffer,
            offset: self.words.start * WORD,
            size: wgpu::BufferSize::new(self.len() * WORD),
        }
    }

    /// Records a copy of the span into the buffer `to`, starting at this word of that buffer.
    pub(super) fn copy_to(&self, encoder: &mut wgpu::CommandEncoder, to: &wgpu::Buffer, word: u64) {
        let offset = self.words.start * WORD;
        let size = self.len() * WORD;
        encoder.copy_buffer_to_buffer(&self.buffer, offset, to, word * WORD, size);
    }
}
