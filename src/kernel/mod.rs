//! The only place that assembles WGSL.

pub(crate) mod program;
pub(crate) mod translate;

use crate::search::MAX_HITS;
use crate::tip5::constants::MDS_COLUMN;
use crate::tip5::reference::MAX_ROUNDS;
use wgpu::Features;

macro_rules! shaders {
    ($($name:literal),*) => {
        &[$(include_str!(concat!("../../shaders/", $name, ".wgsl"))),*]
    };
}

// They come after the macro, which they use.
mod list;
mod module;

pub(crate) use list::{KERNELS, U32, is_long_shot, likeliest_first};

/// One way to compute Tip5 on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Kernel {
    pub(crate) name: &'static str,
    pub(crate) features: Features,
    pub(crate) field: &'static [&'static str],
    power7: &'static [&'static str],
    /// What `convolve` needs.
    pub(crate) mds: &'static [&'static str],
    layer: &'static [&'static str],
    /// Whether a chain's MDS loops over the halves of its words, to be shorter.
    rolls_mds: bool,
    /// The threads that share one hash of a chain: 1 or 16. Other entry points always use one.
    pub(crate) threads_per_hash: u32,
    /// A power of two from 64 to 512. The tuner may replace it.
    pub(crate) workgroup_size: u32,
    /// Whether a workgroup waits for all its threads after each round of a chain.
    pub(crate) lockstep: bool,
}

/// What an entry point hashes with. In each case, binding 0 is that part's uniform.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Driver {
    /// `run_chain`, with a [`program::Program`].
    Chain,
    /// `permute`, with a [`program::Schedule`].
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

    /// The whole shader.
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

    /// The field, the S-boxes and the MDS.
    fn arithmetic(&self, driver: Driver) -> Vec<&'static str> {
        let shared: &[&str] = shaders!("field/sums", "sbox/lookup");
        // A sponge's longest item has no loop iterations to spare. See `gpu::pass::LONGEST_ITEM`.
        let halves: &[&str] = match self.rolls_mds && driver != Driver::Permute {
            true => shaders!("mds/halves_rolled"),
            false => shaders!("mds/halves"),
        };
        let (field, power7, mds) = (self.field, self.power7, self.mds);
        [shaders!("word"), field, shared, power7, mds, halves].concat()
    }

    /// The numbers that the host defines.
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

    /// This kernel with a workgroup that the limits allow, if they and the features allow any.
    pub(crate) fn fitted(&self, features: Features, limits: &wgpu::Limits) -> Option<Self> {
        // The byte map, and a word for each thread of the largest workgroup.
        const WORKGROUP_BYTES: u32 = 4096 + 8 * 512;
        let most_threads =
            (limits.max_compute_invocations_per_workgroup).min(limits.max_compute_workgroup_size_x);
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

#[cfg(test)]
impl Kernel {
    /// This kernel with a fault: `from` replaced in its field and MDS.
    pub(crate) fn edited(self, from: &str, to: &str) -> Self {
        let edit = |parts: &[&str]| &*vec![&*parts.concat().replace(from, to).leak()].leak();
        let (field, mds) = (edit(self.field), edit(self.mds));
        assert!([self.field, self.mds].concat().concat().contains(from));
        Self { field, mds, ..self }
    }
}
