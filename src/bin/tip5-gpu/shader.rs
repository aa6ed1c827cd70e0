//! `shader`: prints one kernel's shader for one entry point, as WGSL or translated to another
//! language.

use anyhow::{Context, ensure};
use std::io::{IsTerminal, Write, stdout};
use tip5_gpu::flags::DeviceArgs;
use tip5_gpu::{Language, Shader};

#[derive(Clone, Copy, clap::ValueEnum)]
enum LanguageName {
    Wgsl,
    Spirv,
    Msl,
    Hlsl,
    Glsl,
}

#[derive(clap::Args)]
pub struct ShaderArgs {
    /// List each kernel with each entry point instead, one pair a line
    #[arg(long, conflicts_with_all = ["entry", "lang"])]
    list: bool,
    /// The entry point, from --list
    #[arg(long, value_name = "NAME", default_value = "search")]
    entry: String,
    /// The language. SPIR-V is binary
    #[arg(long, ignore_case = true, default_value = "wgsl")]
    lang: LanguageName,
}

pub fn run(args: ShaderArgs, flags: &DeviceArgs) -> anyhow::Result<()> {
    let shaders = Shader::all(&flags.options())?;
    let mut out = stdout().lock();
    if args.list {
        for shader in &shaders {
            writeln!(out, "{} {}", shader.kernel(), shader.entry())?;
        }
        return Ok(());
    }
    let names = |name: fn(&Shader) -> &'static str| {
        let mut names: Vec<_> = shaders.iter().map(name).collect();
        names.dedup();
        names
    };
    let kernels = names(Shader::kernel);
    ensure!(
        kernels.len() == 1,
        "name a kernel with --kernel: {}",
        kernels.join(", ")
    );
    let shader = shaders.iter().find(|shader| shader.entry() == args.entry);
    let shader = shader.with_context(|| {
        let entries = names(Shader::entry).join(", ");
        format!(
            "there is no entry point {:?}; there are: {entries}",
            args.entry
        )
    })?;
    let language = match args.lang {
        LanguageName::Wgsl => Language::Wgsl,
        LanguageName::Spirv => Language::SpirV,
        LanguageName::Msl => Language::Msl,
        LanguageName::Hlsl => Language::Hlsl,
        LanguageName::Glsl => Language::Glsl,
    };
    ensure!(
        language != Language::SpirV || !out.is_terminal(),
        "SPIR-V is binary, so send it to a file or a pipe"
    );
    out.write_all(&shader.translate(language)?)?;
    Ok(out.flush()?)
}
