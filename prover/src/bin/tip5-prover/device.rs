//! The flags that choose a GPU.

use clap::ValueEnum;
use tip5_prover::tip5_gpu::{Backend, DeviceChoice, Feature, Options};
use tip5_prover::{Prover, Result};

#[derive(Clone, Copy, ValueEnum)]
enum BackendName {
    Vulkan,
    Metal,
    Dx12,
    Gl,
}

#[derive(Clone, Copy, ValueEnum)]
enum FeatureName {
    Int64,
    F64,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Device")]
pub struct DeviceArgs {
    /// A number from `tip5-gpu devices`. What it cannot prove is then an error, and does not go to
    /// the stock prover
    #[arg(long, global = true, value_name = "N")]
    device: Option<usize>,
    /// Use only this graphics API
    #[arg(long, global = true, ignore_case = true)]
    backend: Option<BackendName>,
    /// Treat the device as lacking these features
    #[arg(
        long,
        global = true,
        value_name = "FEATURES",
        value_delimiter = ',',
        ignore_case = true
    )]
    without: Vec<FeatureName>,
    /// The most of the card's memory to use [default: all of it]
    #[arg(long, global = true, value_name = "GIB", value_parser = bytes)]
    memory: Option<u64>,
}

fn bytes(gib: &str) -> Result<u64, &'static str> {
    let gib = gib.parse().ok().filter(|&it: &f64| it > 0.0);
    Ok(
        (gib.ok_or("expected a number of GiB above zero, such as 14 or 7.5")? * f64::from(1 << 30))
            as u64,
    )
}

impl DeviceArgs {
    pub fn is_named(&self) -> bool {
        self.device.is_some()
    }

    pub fn open(&self) -> Result<Prover> {
        let mut options =
            Options::new().device(self.device.map_or(DeviceChoice::Auto, DeviceChoice::Index));
        if let Some(backend) = self.backend {
            options = options.backend(match backend {
                BackendName::Vulkan => Backend::Vulkan,
                BackendName::Metal => Backend::Metal,
                BackendName::Dx12 => Backend::Dx12,
                BackendName::Gl => Backend::Gl,
            });
        }
        for feature in &self.without {
            options = options.without_feature(match feature {
                FeatureName::Int64 => Feature::Int64,
                FeatureName::F64 => Feature::F64,
            });
        }
        Ok(Prover::open(&options)?.with_memory_limit(self.memory.unwrap_or(u64::MAX)))
    }
}
