//! Hashing many inputs at once: permutations, pairs, rows and nonces.

use super::Hasher;
use crate::batch::types::{Plain, words, words_mut, zeroed};
use crate::batch::{Items, Output, Task, slices};
use crate::engine::Kept;
use crate::{AnyDigest, FieldElement, Puzzle, Result, Table};

/// Calls that hash a batch of any size, with the inputs and the results in host memory.
///
/// Results are those of `twenty-first`, in the order of the inputs. A GPU takes a batch in chunks.
/// The CPU reference checks one item of every chunk, and a mismatch fails the call with
/// [`WrongResult`](crate::Error::WrongResult). A call copies or hashes on all of rayon's threads,
/// so keep it off a UI thread.
impl Hasher {
    /// Applies the permutation to each state.
    pub async fn permute_many<T>(&self, states: &[[T; 16]]) -> Result<Vec<[T; 16]>>
    where
        T: FieldElement<Base = T>,
    {
        self.each(Task::Permute, &Items::of(states)).await
    }

    /// Returns `hash_pair(left, right)` for each `[left, right]`.
    pub async fn hash_pair_many<D: AnyDigest>(&self, pairs: &[[D; 2]]) -> Result<Vec<D>> {
        self.each(Task::Pair, &Items::of(pairs)).await
    }

    /// Returns `hash_varlen` of each input. The inputs may differ in length.
    ///
    /// One input cannot be split among threads, so a very long one is hashed on the CPU. That
    /// applies to any input of over 16,384 base elements, or of over an eleventh of the memory
    /// budget.
    pub async fn hash_varlen_many<T, I>(&self, inputs: &[I]) -> Result<Vec<T::Digest>>
    where
        T: FieldElement,
        I: AsRef<[T]> + Sync,
    {
        let slices = slices(inputs.len(), |item| words(inputs[item].as_ref()));
        self.each(Task::Varlen, &Items::Ragged(&slices)).await
    }

    /// Returns `hash_varlen` of each row. Very long rows are hashed on the CPU, by the limits of
    /// [`hash_varlen_many`](Self::hash_varlen_many).
    pub async fn hash_rows<T: FieldElement>(&self, table: &Table<'_, T>) -> Result<Vec<T::Digest>> {
        self.each(Task::Varlen, &table.items).await
    }

    /// Hashes each row of a table that is given as its columns. It is short for
    /// [`Table::from_columns`] and then [`hash_rows`](Self::hash_rows).
    pub async fn hash_rows_of_columns<T, C>(&self, columns: &[C]) -> Result<Vec<T::Digest>>
    where
        T: FieldElement,
        C: AsRef<[T]>,
    {
        self.hash_rows(&Table::from_columns(columns)?).await
    }

    /// Returns the puzzle's hash of each nonce.
    pub async fn hash_nonces<D: AnyDigest>(&self, puzzle: &Puzzle, nonces: &[D]) -> Result<Vec<D>> {
        self.each(Task::Nonce(puzzle), &Items::of(nonces)).await
    }

    /// Compiles and self-tests the batch shaders now. Without this call, each shader is compiled by
    /// the first batch that needs it, which takes from a fraction of a second to several seconds.
    pub async fn warm_up(&self) -> Result<()> {
        self.engine.warm_up().await
    }

    /// Does the task for each item, and returns the results. One `R` must have as many words as one
    /// result of the task.
    async fn each<R: Plain>(&self, task: Task<'_>, items: &Items<'_>) -> Result<Vec<R>> {
        let request = self.settings.request(task, items);
        let mut results = zeroed(items.count())?;
        if !results.is_empty() {
            let meter = &mut self.settings.meter(request.cost_of(&request.range));
            let route = self.engine.route(&request, Kept::Results).await?;
            let output = Output::top(&request, words_mut(&mut results));
            route.run(&request, output, meter).await?;
        }
        Ok(results)
    }
}
