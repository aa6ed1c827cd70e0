//! The shaders, and compiling them.

use crate::rows::opcodes_in_wgsl;
use rayon::prelude::*;
use tip5_gpu::wgpu::{self, Features};

macro_rules! wgsl {
    ($name:literal) => {
        include_str!(concat!("../../shaders/", $name, ".wgsl"))
    };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shader {
    Absorb,
    Parents,
    Copy,
    Dots,
    Forward,
    Inverse,
    Scan,
    Tape,
    Twiddles,
}

impl Shader {
    /// In the order of their discriminants.
    const ALL: [Self; 9] = {
        use Shader::*;
        [
            Absorb, Parents, Copy, Dots, Forward, Inverse, Scan, Tape, Twiddles,
        ]
    };

    fn source(self, features: Features, tip5: &str) -> String {
        let integers = match features.contains(Features::SHADER_INT64) {
            true => wgsl!("integers/int64"),
            false => wgsl!("integers/int32"),
        };
        let (first, entry) = match self {
            Self::Absorb => (tip5, wgsl!("absorb")),
            Self::Parents => (tip5, wgsl!("parents")),
            Self::Copy => ("", wgsl!("copy")),
            Self::Dots => ("", wgsl!("dots")),
            Self::Forward => ("const IS_INVERSE = false;", wgsl!("ntt")),
            Self::Inverse => ("const IS_INVERSE = true;", wgsl!("ntt")),
            Self::Scan => ("", wgsl!("scan")),
            Self::Tape => (&*opcodes_in_wgsl(), wgsl!("tape")),
            Self::Twiddles => ("", wgsl!("twiddles")),
        };
        [first, integers, wgsl!("field"), entry].join("\n")
    }
}

/// Each shader's name and WGSL, given the hasher's module. It is for the portability checks.
#[doc(hidden)]
pub fn shader_sources(features: Features, tip5: &str) -> Vec<(String, String)> {
    let named = |it: Shader| (format!("{it:?}").to_lowercase(), it.source(features, tip5));
    Shader::ALL.map(named).into()
}

#[derive(Clone)]
pub(crate) struct Pipelines(Vec<wgpu::ComputePipeline>);

impl Pipelines {
    pub(crate) fn compile(device: &wgpu::Device, tip5: &str) -> Self {
        let compile = |(name, source): (String, String)| {
            let descriptor = wgpu::ShaderModuleDescriptor {
                label: Some(&name),
                source: wgpu::ShaderSource::Wgsl(source.into()),
            };
            let checks = wgpu::ShaderRuntimeChecks::unchecked();
            // SAFETY: the source is this crate's own. Loops run to counts that the host writes, and
            // the one divisor is a view's height, which is never zero. Each index comes from the
            // sizes of the matrices that are bound, and none from a job's values.
            let module = unsafe { device.create_shader_module_trusted(descriptor, checks) };
            device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(&name),
                layout: None,
                module: &module,
                entry_point: Some("main"),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    // The shaders write their workgroup memory before they read it.
                    zero_initialize_workgroup_memory: false,
                },
                cache: None,
            })
        };
        let sources = shader_sources(device.features(), tip5);
        Self(sources.into_par_iter().map(compile).collect())
    }

    pub(super) fn get(&self, shader: Shader) -> &wgpu::ComputePipeline {
        &self.0[shader as usize]
    }
}
