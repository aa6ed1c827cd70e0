//! The GPU kernels, and the only place that assembles their WGSL from the files in `shaders/`.
//!
//! A *kernel* is one choice of files for Tip5's arithmetic. An *entry point* is a `main` with its
//! buffers. A shader joins a kernel and an entry point, with a *driver* between them that loops
//! over the rounds. A *chain* is the permutations of a puzzle, one after another.

pub(crate) mod program;
pub(crate) mod translate;

use crate::search::MAX_HITS;
use crate::tip5::constants::MDS_COLUMN;
use crate::tip5::reference::MAX_ROUNDS;
use wgpu::Features;

/// The text of these files of `shaders/`, as a slice.
macro_rules! shaders {
    ($($name:literal),*) => {
        &[$(include_str!(concat!("../../shaders/", $name, ".wgsl"))),*]
    };
}

// These modules are declared after the macro, because they use it.
mod list;
mod module;

pub(crate) use list::{KERNELS, U32, is_long_shot, likeliest_first};

/// One way to compute Tip5 on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Kernel {
    pub(crate) name: &'static str,
    /// The optional features that a device needs for this kernel.
    pub(crate) features: Features,
    /// The WGSL of the field's arithmetic.
    pub(crate) field: &'static [&'static str],
    /// The WGSL of the S-box that takes the seventh power.
    power7: &'static [&'static str],
    /// The WGSL of `convolve`, from which the MDS is built, and of all that it calls.
    pub(crate) mds: &'static [&'static str],
    /// The WGSL of `substitute`, which applies all sixteen S-boxes.
    layer: &'static [&'static str],
    /// Whether the MDS loops over the two halves of its words, which makes its code shorter. It
    /// never does under `Driver::Permute`.
    rolls_mds: bool,
    /// The threads that share one hash of a chain: 1 or 16. Other entry points always use one.
    pub(crate) threads_per_hash: u32,
    /// A power of two from 64 to 512. The tuner may replace it.
    pub(crate) workgroup_size: u32,
    /// Whether a workgroup waits for all its threads after each round of a chain.
    pub(crate) lockstep: bool,
}

/// The code that takes an entry point through Tip5's rounds. Each driver reads its rounds and keys
/// from a uniform buffer at binding 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Driver {
    /// The function `run_chain`, which reads a [`program::Program`].
    Chain,
    /// The function `permute`, which reads a [`program::Schedule`].
    Permute,
    /// A loop of the entry point's own, over the rounds of a [`program::Program`].
    OwnLoop,
}

/// A compute shader's `main`, which any kernel can complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EntryPoint {
    pub(crate) name: &'static str,
    pub(crate) driver: Driver,
    pub(crate) parts: &'static [&'static str],
}

pub(crate) const SEARCH: EntryPoint = EntryPoint {
    name: "search",
    driver: Driver::Chain,
    parts: shaders!("entry/receipt", "entry/hits", "entry/search"),
};

pub(crate) const SIBLINGS: EntryPoint = EntryPoint {
    name: "siblings",
    driver: Driver::OwnLoop,
    parts: shaders!(
        "mds/screen",
        "entry/receipt",
        "entry/hits",
        "entry/siblings"
    ),
};

pub(crate) const NONCES: EntryPoint = EntryPoint {
    name: "nonces",
    driver: Driver::Chain,
    parts: shaders!("entry/receipt", "entry/pass", "entry/nonces"),
};

pub(crate) const SPONGE: EntryPoint = EntryPoint {
    name: "sponge",
    driver: Driver::Permute,
    parts: shaders!("entry/receipt", "entry/pass", "entry/sponge"),
};

/// Every entry point.
pub(crate) const ENTRIES: &[EntryPoint] = &[SEARCH, NONCES, SPONGE, SIBLINGS];

impl Kernel {
    /// The threads that share one item of this entry point.
    pub(crate) fn threads_per_item(&self, entry: &EntryPoint) -> u32 {
        match entry.driver {
            Driver::Chain => self.threads_per_hash,
            Driver::Permute | Driver::OwnLoop => 1,
        }
    }

    /// The WGSL of the whole shader: this kernel with this entry point.
    pub(crate) fn source(&self, entry: &EntryPoint) -> String {
        let driver: &[&str] = match (entry.driver, self.threads_per_hash) {
            (Driver::Permute, _) => shaders!("permute"),
            (Driver::OwnLoop, _) => shaders!("chain/program"),
            (Driver::Chain, 1) => shaders!("chain/program", "chain/one_thread"),
            (Driver::Chain, _) => shaders!("chain/program", "chain/sixteen_threads"),
        };
        let header = self.header(entry);
        let header = [header.as_str()];
        let parts = [
            &header[..],
            &self.arithmetic(entry.driver),
            shaders!("layer/live"),
            self.layer,
            shaders!("invocation"),
            driver,
            entry.parts,
        ];
        parts.concat().join("\n")
    }

    /// The WGSL of the field, the S-boxes and the MDS.
    fn arithmetic(&self, driver: Driver) -> Vec<&'static str> {
        let shared: &[&str] = shaders!("field/sums", "sbox/lookup");
        // Lavapipe limits a thread's loop iterations, and a sponge's longest item leaves too few
        // for a loop in the MDS. See `gpu::pass::LONGEST_ITEM`.
        let halves: &[&str] = match self.rolls_mds && driver != Driver::Permute {
            true => shaders!("mds/halves_rolled"),
            false => shaders!("mds/halves"),
        };
        [
            shaders!("word"),
            self.field,
            shared,
            self.power7,
            self.mds,
            halves,
        ]
        .concat()
    }

    /// The start of a shader: the constants that the host defines, and any `enable` directive.
    fn header(&self, entry: &EntryPoint) -> String {
        let mut text = String::new();
        if self.features.contains(Features::SHADER_F64) {
            text += "enable wgpu_f64;\n\n";
        }
        let mut define = |name: &str, value: String| text += &format!("const {name} = {value};\n");
        for (index, [a, b, c, d]) in MDS_COLUMN.as_chunks().0.iter().enumerate() {
            define(
                &format!("COLUMN_{index}"),
                format!("vec4({a}, {b}, {c}, {d})"),
            );
        }
        define("COLUMN_SUM", MDS_COLUMN.iter().sum::<u32>().to_string());
        define("LOCKSTEP", self.lockstep.to_string());
        for (name, value) in [
            ("WORKGROUP_SIZE", self.workgroup_size as usize),
            ("THREADS_PER_HASH", self.threads_per_item(entry) as usize),
            ("MAX_ROUNDS", MAX_ROUNDS),
            ("MAX_CHAIN_ROUNDS", program::MAX_CHAIN_ROUNDS),
            ("MAX_CHAIN_KEYS", program::MAX_CHAIN_KEYS),
            ("MAX_HITS", MAX_HITS),
            ("SIBLINGS_AT_ONCE", program::SIBLINGS_AT_ONCE),
        ] {
            define(name, format!("{value}u"));
        }
        text
    }

    /// This kernel with its workgroup size lowered, if need be, to what the limits allow. `None` if
    /// a device with these features and limits cannot run the kernel at all.
    pub(crate) fn fitted(&self, features: Features, limits: &wgpu::Limits) -> Option<Self> {
        // Workgroup memory must hold the byte map, and a word for each thread of the largest
        // workgroup.
        const WORKGROUP_BYTES: u32 = 4096 + 8 * 512;
        let most_threads = limits
            .max_compute_invocations_per_workgroup
            .min(limits.max_compute_workgroup_size_x);
        let fits = features.contains(self.features)
            && most_threads >= 64
            && limits.max_compute_workgroup_storage_size >= WORKGROUP_BYTES
            && limits.max_compute_workgroups_per_dimension > 0
            && limits.max_storage_buffers_per_shader_stage >= 2
            && limits.max_uniform_buffer_binding_size >= size_of::<program::Program>() as u64;
        fits.then(|| self.with_workgroup_size(self.workgroup_size.min(1 << most_threads.ilog2())))
    }

    pub(crate) fn with_workgroup_size(mut self, size: u32) -> Self {
        self.workgroup_size = size;
        self
    }
}
