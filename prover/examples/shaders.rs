//! Writes the prover's shaders in each back end's language, for the portability checks.
//!
//!     cargo run --release --example shaders -- FOLDER
//!
//! The files are named as `tip5-gpu`'s are, with `prover-` in front. It needs an adapter with int64.

use std::path::PathBuf;
use tip5_gpu::wgpu::Features;
use tip5_gpu::{DeviceChoice, Hasher, Language, Options, Wait};

const LANGUAGES: [Language; 4] = [
    Language::SpirV,
    Language::Msl,
    Language::Hlsl,
    Language::Glsl,
];
const KERNELS: [(&str, Features); 4] = [
    ("u64-f32", Features::SHADER_INT64),
    ("u32-f32", Features::empty()),
    ("u64-mul24", Features::SHADER_INT64),
    ("u64-rolled", Features::SHADER_INT64),
];

fn main() -> anyhow::Result<()> {
    let folder = PathBuf::from(std::env::args_os().nth(1).unwrap_or_default());
    let mut written = std::collections::HashSet::new();
    for (kernel, features) in KERNELS {
        let options = Options::new().device(DeviceChoice::Index(0)).kernel(kernel);
        let tip5 = Hasher::open(&options).wait()?.wgsl_module();
        let shaders = tip5_prover::shader_sources(features, &tip5).into_iter();
        for (name, source) in shaders.filter(|(_, source)| written.insert(source.clone())) {
            for language in LANGUAGES
                .into_iter()
                .filter(|it| it.features().contains(features))
            {
                let file = format!("prover-{kernel}.{name}.{language:?}").to_lowercase();
                std::fs::write(folder.join(file), language.translate(&source, features)?)?;
            }
        }
    }
    Ok(())
}
