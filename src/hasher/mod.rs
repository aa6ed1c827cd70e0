//! The handle that all hashing goes through. Its calls check their arguments, and leave the work
//! to the engine.

mod batches;
mod buffers;
mod merkle;
mod settings;

pub use merkle::MerkleTree;

use crate::batch::Settings;
use crate::engine::Engine;
use crate::kernel::U32;
use crate::{DeviceInfo, Digest, Options, Puzzle, Result, Search, SearchOptions};
use std::sync::Arc;

/// The handle that all hashing goes through: a GPU or the CPU, with a kernel that has passed its
/// self-test there. A kernel is one implementation of Tip5.
///
/// Clones share the device. On native targets a hasher is `Send + Sync`, and its futures run on any
/// executor or through [`Wait`](crate::Wait).
#[derive(Clone, Debug)]
pub struct Hasher {
    pub(crate) engine: Arc<Engine>,
    settings: Settings,
}

impl Hasher {
    /// Opens a device and picks a kernel.
    ///
    /// The first time on a GPU, this compiles and times each kernel, which can take seconds.
    /// A kernel that fails to compile or gives a wrong result is skipped with a logged warning.
    pub async fn open(options: &Options) -> Result<Self> {
        Engine::open(options).await.map(Self::new)
    }

    /// Makes a hasher on a wgpu device that you opened, with whatever features and limits you gave
    /// it.
    ///
    /// The device's error handlers are left alone. The options' choices of device and back end are
    /// ignored.
    pub async fn from_device(
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        options: &Options,
    ) -> Result<Self> {
        Engine::on_callers_device(device, queue, options)
            .await
            .map(Self::new)
    }

    pub(crate) fn new(engine: Engine) -> Self {
        Self {
            engine: Arc::new(engine),
            settings: Settings::default(),
        }
    }

    /// The device in use.
    pub fn device(&self) -> &DeviceInfo {
        &self.engine.info
    }

    /// The GPU in use, for your own buffers and shaders, or `None` on the CPU.
    ///
    /// A device that [`open`](Self::open) made has all of its adapter's limits. Drop whatever you
    /// create on the device before you drop the hasher. The hasher then holds the last reference,
    /// and releases the device in a way that avoids a deadlock in NVIDIA's driver.
    pub fn wgpu_device(&self) -> Option<(&wgpu::Device, &wgpu::Queue)> {
        self.engine.gpu().map(|gpu| (&gpu.device, &gpu.queue))
    }

    /// The name of the kernel in use. Kernel names are not stable interface.
    pub fn kernel(&self) -> &'static str {
        self.engine.kernel_name()
    }

    /// Starts to look for nonces whose hash is at or under the threshold.
    ///
    /// Each nonce is the options' nonce with a counter as its element 0. Fails if the range of
    /// counters runs backwards, or ends past p.
    pub fn search(
        &self,
        puzzle: &Puzzle,
        threshold: Digest,
        options: SearchOptions,
    ) -> Result<Search> {
        self.engine.search(puzzle, threshold, options)
    }

    /// Starts to search many puzzles that begin alike, and computes their common beginning once.
    ///
    /// `head` is the common beginning. Each *tail* is the rest of one puzzle, with its threshold. A
    /// nonce hits tail `t` if `t.hash(head.hash(nonce))` is at or under that threshold. Every
    /// counter is tried with every tail, exactly once.
    ///
    /// Neighbouring tails that have the same first steps share those too, so list them together.
    /// Batches keep closest to their [target time](Search::set_batch_time) if the tails are about
    /// equally long.
    ///
    /// A GPU keeps the shared digests in a buffer of at most 160 MiB, and within the [memory
    /// budget](Self::with_memory_budget). The buffer is kept for the device's next search.
    ///
    /// Fails as [`search`](Self::search) does, or if there is no tail or more than
    /// [`Search::MAX_TAILS`].
    ///
    /// ```
    /// use tip5_gpu::{Digest, Hasher, Options, Puzzle, SearchOptions, Wait};
    ///
    /// let head = Puzzle::builder().hash_varlen().build()?;
    /// let tail = |sibling| Puzzle::builder().hash_with_right(sibling).build();
    /// let threshold = Digest::threshold(100.try_into().unwrap());
    /// let tails = [(tail(Digest::ZERO)?, threshold), (tail(Digest::MAX)?, threshold)];
    ///
    /// let hasher = Hasher::open(&Options::new()).wait()?;
    /// let search = hasher.search_tails(&head, &tails, SearchOptions::new().counters(0..1000))?;
    /// let hit = search.all_hits().wait()?[0];
    /// assert!(tails[hit.tail].0.hash(head.hash(hit.nonce)) <= threshold);
    /// # Ok::<(), tip5_gpu::Error>(())
    /// ```
    pub fn search_tails(
        &self,
        head: &Puzzle,
        tails: &[(Puzzle, Digest)],
        options: SearchOptions,
    ) -> Result<Search> {
        self.engine
            .search_tails(head, tails, options, self.settings.budget)
    }

    /// Starts a search like [`search_tails`](Self::search_tails), with one last step that hashes
    /// each tail's result with each of a list of digests, the *siblings*. With many siblings, a
    /// guess costs less than one permutation.
    ///
    /// A nonce hits tail `t` with sibling `s` if `hash_pair(t.hash(head.hash(nonce)), s)`, under the
    /// tail's parameters, is at or under the tail's threshold. Every counter is tried with every
    /// tail and every sibling, exactly once, and a batch has all the siblings of its tails.
    ///
    /// The last step has a kernel of its own. The first call with two or more siblings compiles and
    /// tests that kernel. On a new GPU it first times every kernel, which can take seconds.
    ///
    /// Fails as `search_tails` does, and also if:
    ///
    /// - there is no sibling, or more than [`Search::MAX_SIBLINGS`];
    /// - the last step would make a tail longer than [`Puzzle::MAX_STEPS`];
    /// - no kernel passes the test of the last step.
    ///
    /// ```
    /// use tip5_gpu::{Digest, Hasher, Options, Params, Puzzle, SearchOptions, Wait};
    ///
    /// let head = Puzzle::builder().hash_varlen().build()?;
    /// let tail = Puzzle::builder().hash_with_left(Digest::MAX).build()?;
    /// let threshold = Digest::threshold(100.try_into().unwrap());
    /// let tails = [(tail.clone(), threshold)];
    /// let siblings = [Digest::ZERO, Digest::MAX];
    ///
    /// let hasher = Hasher::open(&Options::new()).wait()?;
    /// let options = SearchOptions::new().counters(0..1000);
    /// let search = hasher.search_siblings(&head, &tails, &siblings, options).wait()?;
    /// let hit = search.all_hits().wait()?[0];
    /// let left = tail.hash(head.hash(hit.nonce));
    /// assert!(Params::NEPTUNE.hash_pair(left, siblings[hit.sibling]) <= threshold);
    /// # Ok::<(), tip5_gpu::Error>(())
    /// ```
    pub async fn search_siblings(
        &self,
        head: &Puzzle,
        tails: &[(Puzzle, Digest)],
        siblings: &[Digest],
        options: SearchOptions,
    ) -> Result<Search> {
        let budget = self.settings.budget;
        self.engine
            .search_siblings(head, tails, siblings, options, budget)
            .await
    }

    /// Returns WGSL that lets your own shader call the permutation, with this hasher's parameters.
    ///
    /// Put the text before your own declarations, and after your own `enable` directives. It has no
    /// binding, takes 4 KiB of workgroup memory, and declares only names that begin with `tip5_`.
    /// It uses this device's kernel. A hasher on the CPU gives a kernel that needs no optional
    /// feature.
    ///
    /// An element is a `vec2<u32>` that holds its Montgomery word, low half first. The functions
    /// below take any words, and return words below p. The module's other names are not stable
    /// interface.
    ///
    /// ```wgsl
    /// // Every thread calls this first, in uniform control flow, with its
    /// // local_invocation_index and the size of the workgroup.
    /// fn tip5_init(thread: u32, threads: u32)
    /// fn tip5_permute(state: array<vec2<u32>, 16>) -> array<vec2<u32>, 16>
    /// fn tip5_hash_pair(left: array<vec2<u32>, 5>, right: array<vec2<u32>, 5>) -> array<vec2<u32>, 5>
    /// fn tip5_from_value(value: vec2<u32>) -> vec2<u32>
    /// fn tip5_value(word: vec2<u32>) -> vec2<u32>
    /// fn tip5_add(a: vec2<u32>, b: vec2<u32>) -> vec2<u32>
    /// fn tip5_subtract(a: vec2<u32>, b: vec2<u32>) -> vec2<u32>
    /// fn tip5_multiply(a: vec2<u32>, b: vec2<u32>) -> vec2<u32>
    /// ```
    pub fn wgsl_module(&self) -> String {
        let kernel = self.engine.gpu_kernel().unwrap_or(U32);
        kernel.module(self.settings.params)
    }
}
