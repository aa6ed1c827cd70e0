//! What `main.js` needs from tip5-gpu. Every call is async, so the page stays live.

use tip5_gpu::neptune::Template;
use tip5_gpu::{Backend, Digest, Element, Hasher, InputLine, Options, Params, SearchOptions};
use wasm_bindgen::prelude::*;
use web_time::Instant;

/// Naming the back end makes a missing GPU an error, where the library would use the CPU.
fn options() -> Options {
    Options::new().backend(Backend::WebGpu)
}

/// The kernels that this browser's GPU can run. Empty if it has no adapter.
#[wasm_bindgen]
pub async fn kernels() -> Vec<String> {
    let devices = tip5_gpu::devices(&options()).await;
    let kernels = devices.first().map_or(&[][..], |device| &device.kernels);
    kernels.iter().map(|name| name.to_string()).collect()
}

/// A kernel that has passed its self-test.
#[wasm_bindgen]
pub struct Kernel(Hasher);

#[wasm_bindgen]
impl Kernel {
    /// Compiles and self-tests each of the kernel's shaders.
    pub async fn open(name: String) -> Result<Kernel, JsError> {
        let hasher = Hasher::open(&options().kernel(name)).await?;
        hasher.warm_up().await?;
        Ok(Self(hasher))
    }

    /// Guesses a second at a Neptune block with this many proofs, as the miner makes them, timed
    /// for this long. Its first search with several proofs has a self-test of its own.
    pub async fn benchmark(&self, proofs: u32, seconds: f64) -> Result<f64, JsError> {
        let blocks = Template::example_variants(1);
        let tails: Vec<_> = blocks.iter().map(Template::tail_before_proof).collect();
        let head = blocks[0].head(Digest::ZERO);
        let made_up = |index: u32| Params::NEPTUNE.hash_varlen(&[Element::new(index.into())]);
        let digests: Vec<_> = (0..proofs).map(made_up).collect();
        let options = SearchOptions::new();
        let mut search = (self.0.search_siblings(&head, &tails, &digests, options)).await?;
        // A driver may finish compiling in the first batch.
        search.next().await?;
        let (began, mut guesses) = (Instant::now(), 0);
        while began.elapsed().as_secs_f64() < seconds {
            guesses += search.next().await?.map_or(0, |batch| batch.guesses());
        }
        Ok(guesses as f64 / began.elapsed().as_secs_f64())
    }

    /// The `hash_varlen` of a line, in hex. It reads the line as the `hash` command does.
    pub async fn hash(&self, line: String) -> Result<String, JsError> {
        let blank = || JsError::new("type some elements, or [] for none");
        let elements = InputLine::parse(&line)?.ok_or_else(blank)?.elements()?;
        Ok(self.0.hash_varlen_many(&[elements]).await?[0].to_string())
    }
}
