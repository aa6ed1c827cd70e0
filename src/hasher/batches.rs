//! Hashing many inputs at once: permutations, pairs, rows and nonces.

use super::Hasher;
use crate::batch::types::{Plain, words, words_mut, zeroed};
use crate::batch::{Items, Output, Task, slices};
use crate::engine::Kept;
use crate::{AnyDigest, FieldElement, Puzzle, Result, Table};

/// Batches from host memory to host memory, of any size.
///
/// Results are those of `twenty-first`, in the order of the inputs. The CPU reference checks one
/// item of every chunk from a GPU, and a mismatch is [`WrongResult`](crate::Error::WrongResult).
/// A call copies or hashes on all of rayon's threads, so keep it off a UI thread.
impl Hasher {
    /// Applies the permutation to each state.
    pub async fn permute_many<T>(&self, states: &[[T; 16]]) -> Result<Vec<[T; 16]>>
    where
        T: FieldElement<Base = T>,
    {
        self.each(Task::Permute, &Items::of(states)).await
    }

    /// `hash_pair` of each left and right digest.
    pub async fn hash_pair_many<D: AnyDigest>(&self, pairs: &[[D; 2]]) -> Result<Vec<D>> {
        self.each(Task::Pair, &Items::of(pairs)).await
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
        let slices = slices(inputs.len(), |item| words(inputs[item].as_ref()));
        self.each(Task::Varlen, &Items::Ragged(&slices)).await
    }

    /// `hash_varlen` of each row. Rows too long for [`hash_varlen_many`](Self::hash_varlen_many)
    /// to give the GPU go to the CPU here too.
    pub async fn hash_rows<T: FieldElement>(&self, table: &Table<'_, T>) -> Result<Vec<T::Digest>> {
        self.each(Task::Varlen, &table.items).await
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
        self.each(Task::Nonce(puzzle), &Items::of(nonces)).await
    }

    /// Compiles and self-tests the batch shaders now. Otherwise the first call that needs one
    /// does, which takes from a fraction of a second to several seconds.
    pub async fn warm_up(&self) -> Result<()> {
        self.engine.warm_up().await
    }

    /// One result for each item. `R` has the words of the task's result.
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
