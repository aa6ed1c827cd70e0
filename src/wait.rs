//! Blocking forms of the async calls.

/// Makes any of this crate's async calls a blocking one, on native targets.
///
/// ```
/// use tip5_gpu::{Hasher, Options, Wait};
///
/// let hasher = Hasher::open(&Options::new()).wait()?;
/// # Ok::<(), tip5_gpu::Error>(())
/// ```
pub trait Wait: Future + Sized {
    /// Blocks this thread until the call ends.
    fn wait(self) -> Self::Output {
        pollster::block_on(self)
    }
}

impl<F: Future> Wait for F {}
