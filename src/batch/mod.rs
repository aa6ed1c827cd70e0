//! Hashing many inputs at once: permutations, pairs, rows, nonces and Merkle trees.
//!
//! A call describes its input as a `Source` and its purpose as `Work`. A `Stream` takes that
//! through the GPU in chunks. `resident` plans the same passes over the caller's own buffers.

mod merkle;
mod resident;
mod settings;
mod source;
mod stages;
mod stream;
mod types;
mod work;

pub use merkle::MerkleTree;
pub use resident::{BufferJob, BufferTable};
pub use settings::Progress;
pub(crate) use settings::Settings;
pub use source::Table;
pub(crate) use stages::Stages;
pub use types::{AnyDigest, FieldElement};

use crate::kernel::U32;
use crate::{Hasher, Puzzle, Result};
use source::Source;
use stream::{Sink, Stream};
use types::{Plain, width, words, words_mut, zeroed};
use work::{DIGEST, Task, Work};

/// Batches from host memory to host memory, of any size.
///
/// Results are those of `twenty-first`, in the order of the inputs. The CPU checks one item of
/// every chunk, and a mismatch is [`Error::WrongResult`](crate::Error::WrongResult). Between its
/// waits for the GPU, a call copies on all of rayon's threads, so keep it off a UI thread.
impl Hasher {
    /// Applies the permutation to each state.
    pub async fn permute_many<T>(&self, states: &[[T; 16]]) -> Result<Vec<[T; 16]>>
    where
        T: FieldElement<Base = T>,
    {
        self.each(Task::Permute, &as_rows(states)).await
    }

    /// `hash_pair` of each left and right digest.
    pub async fn hash_pair_many<D: AnyDigest>(&self, pairs: &[[D; 2]]) -> Result<Vec<D>> {
        self.each(Task::Pair, &as_rows(pairs)).await
    }

    /// `hash_varlen` of each input, whatever their lengths.
    ///
    /// A sponge is serial, so the CPU takes any input of over 16,384 base elements, or of over an
    /// eleventh of the memory budget.
    pub async fn hash_varlen_many<T, I>(&self, inputs: &[I]) -> Result<Vec<T::Digest>>
    where
        T: FieldElement,
        I: AsRef<[T]> + Sync,
    {
        let input = |item: usize| words(inputs[item].as_ref());
        let all = source::inputs(inputs.len(), input);
        let source = Source::Ragged(&all);
        let work = Work::new(Task::Varlen, self.settings.params, &source);
        let Some(stream) = self.stream(&work).await? else {
            return self.each(Task::Varlen, &source).await;
        };
        // The GPU hashes an empty input in place of a long one, and the CPU then mends its digest.
        let longest = stream.longest();
        let is_long = |item: &usize| input(*item).len() > longest;
        let long_items: Vec<usize> = (0..inputs.len()).filter(is_long).collect();
        let short = |item: usize| if is_long(&item) { &[] } else { input(item) };
        let long = |index: usize| input(long_items[index]);
        let short = source::inputs(inputs.len(), short);
        let long = source::inputs(long_items.len(), long);
        let (short, long) = (Source::Ragged(&short), Source::Ragged(&long));
        let [short, long] = [&short, &long].map(|it| Work::new(work.task, work.params, it));

        let total = short.cost_of(&short.items) + long.cost_of(&long.items);
        let meter = &mut self.settings.meter(total);
        let (mut digests, mut mends) = (zeroed(inputs.len())?, zeroed(long_items.len())?);
        let sink = Sink::Host(vec![words_mut(&mut digests)]);
        stream.run(&short, sink, meter).await?;
        long.run_on_cpu(words_mut(&mut mends), meter)?;
        for (&item, digest) in long_items.iter().zip(mends) {
            digests[item] = digest;
        }
        Ok(digests)
    }

    /// `hash_varlen` of each row. Rows too long for [`hash_varlen_many`](Self::hash_varlen_many)
    /// to give the GPU go to the CPU here too.
    pub async fn hash_rows<T: FieldElement>(&self, table: &Table<'_, T>) -> Result<Vec<T::Digest>> {
        self.each(Task::Varlen, &table.source).await
    }

    /// [`hash_rows`](Self::hash_rows) of [`Table::from_columns`].
    pub async fn hash_rows_of_columns<T, C>(&self, columns: &[C]) -> Result<Vec<T::Digest>>
    where
        T: FieldElement,
        C: AsRef<[T]>,
    {
        self.hash_rows(&Table::from_columns(columns)?).await
    }

    /// The puzzle's hash of each nonce.
    pub async fn hash_nonces<D: AnyDigest>(&self, puzzle: &Puzzle, nonces: &[D]) -> Result<Vec<D>> {
        self.each(Task::Nonce(puzzle), &as_rows(nonces)).await
    }

    /// Compiles and self-tests the batch shaders now. Otherwise the first call that needs one
    /// does, which takes from a fraction of a second to several seconds.
    pub async fn warm_up(&self) -> Result<()> {
        if let Some(stages) = self.stages() {
            stages.sponge().await?;
            stages.nonces(1).await?;
            stages.nonces(usize::MAX).await?;
        }
        Ok(())
    }

    /// WGSL that lets your own shader call the permutation, with this handle's parameters.
    ///
    /// Put it before your own declarations, and after your own `enable` directives. It has no
    /// binding, takes 4 KiB of workgroup memory, and declares only names that begin with `tip5_`.
    /// It uses this device's kernel; a CPU handle gives one that needs no optional feature.
    ///
    /// A word is a Montgomery word, low half first. These functions take any words and return
    /// reduced ones. The module's other names are not stable interface.
    ///
    /// ```wgsl
    /// // Every thread calls this first, in uniform control flow, with its
    /// // local_invocation_index and the size of the workgroup.
    /// fn tip5_init(thread: u32, threads: u32)
    /// fn tip5_permute(state: array<vec2<u32>, 16>) -> array<vec2<u32>, 16>
    /// fn tip5_hash_pair(left: array<vec2<u32>, 5>, right: array<vec2<u32>, 5>) -> array<vec2<u32>, 5>
    /// fn tip5_from_value(value: vec2<u32>) -> vec2<u32>
    /// fn tip5_value(word: vec2<u32>) -> vec2<u32>
    /// ```
    pub fn wgsl_module(&self) -> String {
        let kernel = self.engine().map_or(U32, |engine| engine.kernel);
        kernel.module(self.settings.params)
    }

    /// The stream for this work, or `None` if it is empty or for the CPU.
    async fn stream(&self, work: &Work<'_>) -> Result<Option<Stream<'_>>> {
        let Some(stages) = self.stages().filter(|_| !work.items.is_empty()) else {
            return Ok(None);
        };
        let stream = stages.stream(work, self.settings.budget).await?;
        let fits = work.is_ragged() || work.source.length(0) <= stream.longest();
        Ok(fits.then_some(stream))
    }

    /// One result for each item. `R` has the words of the task's result.
    async fn each<R: Plain>(&self, task: Task<'_>, source: &Source<'_>) -> Result<Vec<R>> {
        let work = Work::new(task, self.settings.params, source);
        let mut results = zeroed(source.count())?;
        let meter = &mut self.settings.meter(work.cost_of(&work.items));
        let words = words_mut(&mut results);
        match self.stream(&work).await? {
            Some(stream) => stream.run(&work, Sink::Host(vec![words]), meter).await?,
            None => work.run_on_cpu(words, meter)?,
        }
        Ok(results)
    }
}

/// Each value as an item.
fn as_rows<T: Plain>(values: &[T]) -> Source<'_> {
    Source::Rows(words(values), width::<T>())
}

/// Each two digests of these words as an item.
fn as_pairs(digests: &[u64]) -> Source<'_> {
    Source::Rows(digests, 2 * DIGEST)
}
