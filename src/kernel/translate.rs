//! The shaders in each back end's language, for people and tools to inspect.

use super::{ENTRIES, EntryPoint, KERNELS, Kernel};
use crate::error::quoted;
use crate::{Error, Options, Result};
use naga::back::{glsl, hlsl, msl, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use wgpu::Features;

/// A language that a shader can be written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// The source, which browsers take.
    Wgsl,
    /// Vulkan's binary, as little-endian words.
    SpirV,
    /// Metal's shading language.
    Msl,
    /// DX12's shading language.
    Hlsl,
    /// The shading language of OpenGL ES 3.1.
    Glsl,
}

/// A kernel joined with an entry point.
#[derive(Clone, Copy, Debug)]
pub struct Shader {
    pub(crate) kernel: Kernel,
    pub(crate) entry: EntryPoint,
}

impl Shader {
    /// Every shader of the kernels that the options allow: those that need no feature which the
    /// options take away, and only the named one if they name a kernel. It opens no device.
    pub fn all(options: &Options) -> Result<Vec<Self>> {
        let allowed = KERNELS
            .iter()
            .filter(|kernel| !kernel.features.intersects(options.without));
        let mut kernels: Vec<Kernel> = allowed.copied().collect();
        if let Some(name) = &options.kernel {
            let names: Vec<_> = kernels.iter().map(|kernel| kernel.name).collect();
            kernels.retain(|kernel| kernel.name == name);
            if kernels.is_empty() {
                return Err(Error::Unavailable(format!(
                    "there is no kernel {} with these features; there are: {}",
                    quoted(name),
                    names.join(", ")
                )));
            }
        }
        let with_entries = |kernel| ENTRIES.iter().map(move |&entry| Self { kernel, entry });
        Ok(kernels.into_iter().flat_map(with_entries).collect())
    }

    /// The kernel's name.
    pub fn kernel(&self) -> &'static str {
        self.kernel.name
    }

    /// The entry point's name.
    pub fn entry(&self) -> &'static str {
        self.entry.name
    }

    /// The optional features that the shader needs.
    pub fn features(&self) -> Features {
        self.kernel.features
    }

    /// Translates the shader into a language. See [`Language::translate`].
    pub fn translate(&self, language: Language) -> Result<Vec<u8>> {
        let missing = self.features() - language.features();
        if !missing.is_empty() {
            return Err(Error::Unavailable(format!(
                "kernel {} needs {missing}, which the back end for {} lacks",
                self.kernel(),
                format!("{language:?}").to_uppercase()
            )));
        }
        language.translate(&self.kernel.source(&self.entry), self.features())
    }
}

impl Language {
    /// The optional features that wgpu supports in this language.
    pub fn features(self) -> Features {
        match self {
            Self::Wgsl | Self::SpirV => Features::all(),
            Self::Msl | Self::Hlsl => Features::SHADER_INT64,
            Self::Glsl => Features::empty(),
        }
    }

    /// Translates WGSL into what wgpu would hand to a driver, except that buffers may be bound in
    /// other places. The result has no run-time checks, and does not zero workgroup memory.
    ///
    /// Fails if the source uses an optional feature that is not in `features`. A translation into
    /// WGSL returns the source unchecked.
    pub fn translate(self, source: &str, features: Features) -> Result<Vec<u8>> {
        let write: Writer = match self {
            Self::Wgsl => return Ok(source.into()),
            Self::SpirV => to_spirv,
            Self::Msl => to_msl,
            Self::Hlsl => to_hlsl,
            Self::Glsl => to_glsl,
        };
        let (module, info) = validated(source, features)?;
        write(&module, &info).map_err(|cause| Error::Refused(cause.to_string()))
    }
}

/// Parses the source, and validates it with only the capabilities that these features give.
pub(crate) fn validated(source: &str, features: Features) -> Result<(naga::Module, ModuleInfo)> {
    let mut capabilities = Capabilities::empty();
    for (feature, capability) in [
        (Features::SHADER_INT64, Capabilities::SHADER_INT64),
        (Features::SHADER_F64, Capabilities::FLOAT64),
    ] {
        capabilities.set(capability, features.contains(feature));
    }
    let module = naga::front::wgsl::parse_str(source)
        .map_err(|cause| Error::Refused(cause.emit_to_string(source)))?;
    let info = Validator::new(ValidationFlags::all(), capabilities)
        .validate(&module)
        .map_err(|cause| Error::Refused(cause.emit_to_string(source)))?;
    Ok((module, info))
}

type Written = Result<Vec<u8>, Box<dyn std::error::Error>>;
type Writer = fn(&naga::Module, &ModuleInfo) -> Written;

fn to_spirv(module: &naga::Module, info: &ModuleInfo) -> Written {
    let options = spv::Options {
        lang_version: (1, 3),
        flags: spv::WriterFlags::empty(),
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        ..Default::default()
    };
    let words = spv::write_vec(module, info, &options, None)?;
    Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
}

fn to_msl(module: &naga::Module, info: &ModuleInfo) -> Written {
    let slot = |binding: naga::ResourceBinding| {
        let target = msl::BindTarget {
            buffer: Some(binding.binding as u8),
            mutable: true,
            ..Default::default()
        };
        (binding, target)
    };
    let bindings = module
        .global_variables
        .iter()
        .filter_map(|(_, global)| global.binding);
    let resources = msl::EntryPointResources {
        resources: bindings.map(slot).collect(),
        // Metal's last slot.
        sizes_buffer: Some(30),
        ..Default::default()
    };
    let options = msl::Options {
        lang_version: (2, 3),
        per_entry_point_map: [("main".into(), resources)].into(),
        fake_missing_bindings: false,
        zero_initialize_workgroup_memory: false,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        ..Default::default()
    };
    let (text, written) = msl::write_string(module, info, &options, &Default::default())?;
    for name in written.entry_point_names {
        name?;
    }
    Ok(text.into())
}

fn to_hlsl(module: &naga::Module, info: &ModuleInfo) -> Written {
    let options = hlsl::Options {
        // HLSL has no `num_workgroups`, so wgpu passes it in a constant buffer.
        special_constants_binding: Some(hlsl::BindTarget {
            space: 1,
            ..Default::default()
        }),
        zero_initialize_workgroup_memory: false,
        restrict_indexing: false,
        force_loop_bounding: false,
        ..Default::default()
    };
    let mut text = String::new();
    let written =
        hlsl::Writer::new(&mut text, &options, &Default::default()).write(module, info, None)?;
    for name in written.entry_point_names {
        name?;
    }
    Ok(text.into())
}

fn to_glsl(module: &naga::Module, info: &ModuleInfo) -> Written {
    let options = glsl::Options {
        zero_initialize_workgroup_memory: false,
        ..Default::default()
    };
    let stage = glsl::PipelineOptions {
        shader_stage: naga::ShaderStage::Compute,
        entry_point: "main".into(),
        multiview: None,
    };
    let mut text = String::new();
    glsl::Writer::new(
        &mut text,
        module,
        info,
        &options,
        &stage,
        Default::default(),
    )?
    .write()?;
    Ok(text.into())
}
