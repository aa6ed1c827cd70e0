//! Runs naga's MSL on the CPU, as C++ with a stand-in for Metal's library. This tests the
//! translation and clang's fast math, not Apple's compiler. `scripts/check-metal` runs it.

use super::receipt::{Receipt, Ticket};
use super::search::{SearchMemory, passes::SearchJob};
use crate::kernel::program::{Program, Schedule, quads};
use crate::kernel::{Driver, ENTRIES, EntryPoint, KERNELS, Kernel, SEARCH};
use crate::tip5::edges;
use crate::tip5::reference::{State, squeeze};
use crate::{Digest, Element, Language, Params, Puzzle, Shader};
use bytemuck::{Pod, Zeroable, bytes_of};
use serde_json::{Value, from_value};
use std::process::Command;
use std::{array, fs};

const THREADS: u32 = 64;

const PERMUTE: EntryPoint = EntryPoint {
    name: "permute",
    driver: Driver::Permute,
    parts: &["
        @group(0) @binding(1) var<storage, read_write> states: array<State, WORKGROUP_SIZE>;

        @compute @workgroup_size(WORKGROUP_SIZE)
        fn main(at: Invocation) {
            fill_byte_map(at.thread);
            let s = permute(states[at.thread]);
            states[at.thread] = State(reduced(s[0]), reduced(s[1]), reduced(s[2]), reduced(s[3]));
        }"],
};

/// A shader built as a C++ program that runs one workgroup. The buffer at binding N is the file `N`
/// in the program's folder.
struct Built(tempfile::TempDir);

impl Built {
    fn new(kernel: Kernel, entry: EntryPoint, flags: &[&str]) -> Self {
        let kernel = kernel.with_workgroup_size(THREADS);
        let msl = Shader { kernel, entry }.translate(Language::Msl).unwrap();
        let msl = String::from_utf8(msl).unwrap();
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("shader.cpp"), host_for(&msl)).unwrap();
        let status = Command::new("clang++")
            .args([
                "-std=c++20",
                "-fdeclspec",
                "-Wno-unknown-attributes",
                "-pthread",
            ])
            .arg(concat!(
                "-I",
                env!("CARGO_MANIFEST_DIR"),
                "/scripts/probes/metal"
            ))
            .args(flags)
            .args(["shader.cpp", "-o", "shader"])
            .current_dir(&folder)
            .status();
        assert!(
            status.unwrap().success(),
            "{} {} does not build",
            kernel.name,
            entry.name
        );
        Self(folder)
    }

    fn binding<T: Pod>(&self, binding: usize) -> T {
        let file = self.0.path().join(binding.to_string());
        bytemuck::pod_read_unaligned(&fs::read(file).unwrap())
    }

    /// Runs the shader with `inputs` and then `last` as its buffers. Returns what it left in
    /// `last`.
    fn run<T: Pod>(&self, inputs: &[&[u8]], last: T) -> T {
        let file = |binding: usize| self.0.path().join(binding.to_string());
        for (binding, bytes) in inputs.iter().chain([&bytes_of(&last)]).enumerate() {
            fs::write(file(binding), bytes).unwrap();
        }
        let status = Command::new(self.0.path().join("shader"))
            .current_dir(&self.0)
            .status();
        assert!(status.unwrap().success());
        self.binding(inputs.len())
    }
}

/// The C++ program: the MSL, and a `main` that calls its entry point. Each parameter's attribute
/// says what to pass for it.
fn host_for(msl: &str) -> String {
    let (_, entry_point) = msl.split_once("kernel void main_(\n").unwrap();
    let (parameters, _) = entry_point.split_once("\n) {").unwrap();
    let mut declarations = String::new();
    let mut arguments = Vec::new();
    for (n, parameter) in parameters.lines().enumerate() {
        let attribute = parameter
            .split_once("[[")
            .map(|(_, rest)| rest.trim_end_matches(']'));
        let declaration = match attribute {
            None => "host::Memory NAME".into(),
            Some("threadgroup_position_in_grid") => "metal::uint3 NAME(0)".into(),
            Some("threadgroups_per_grid") => "metal::uint3 NAME(1)".into(),
            Some("thread_index_in_threadgroup") => {
                arguments.push("index".into());
                continue;
            }
            Some(other) => {
                let binding = other.strip_prefix("buffer(").expect("a known attribute");
                format!("host::Buffer NAME({:?})", binding.trim_end_matches(')'))
            }
        };
        arguments.push(format!("argument_{n}"));
        declarations += &format!("{declaration};\n").replace("NAME", &format!("argument_{n}"));
    }
    let arguments = arguments.join(", ");
    format!(
        "{msl}\nint main() {{\n{declarations}\
         host::run_workgroup({THREADS}, [&](unsigned index) {{ main_({arguments}); }});\n}}\n"
    )
}

fn vectors(kind: &str) -> Vec<Value> {
    let all: Value = serde_json::from_str(test_support::TIP5_VECTORS).unwrap();
    all[kind].as_array().unwrap().clone()
}

/// Inputs of the permutation with their outputs: the known answers, and then the edge states.
fn permutations() -> Vec<(State, State)> {
    let state = |value: &Value| {
        from_value::<[u64; 16]>(value.clone())
            .unwrap()
            .map(Element::new)
    };
    let known = vectors("permute").into_iter();
    let known = known.map(|vector| (state(&vector["input"]), state(&vector["output"])));
    let edges = edges::states(Params::NEPTUNE).into_iter().map(|input| {
        let mut output = input;
        Params::NEPTUNE.permute(&mut output);
        (input, output)
    });
    known.chain(edges).collect()
}

fn check_permute(built: &Built) {
    let words = |state: &State| quads::<4>(&state.map(Element::word));
    for cases in permutations().chunks(THREADS as usize) {
        let inputs: [_; THREADS as usize] = array::from_fn(|n| words(&cases[n % cases.len()].0));
        let outputs = built.run(&[bytes_of(&Schedule::new(Params::NEPTUNE))], inputs);
        for (output, (input, expected)) in outputs.iter().zip(cases) {
            assert_eq!(bytes_of(output), bytes_of(&words(expected)), "{input:?}");
        }
    }
}

fn check_search(built: &Built, count: u32) {
    let search = |puzzle: &Puzzle, nonce: Digest, threshold: Digest, count: u32| {
        let ticket = Ticket {
            count,
            ..Ticket::zeroed()
        };
        let job = SearchJob::new(ticket, nonce, threshold);
        let program = Program::new(puzzle);
        let blank = Receipt::zeroed();
        let inputs = [bytes_of(&program), bytes_of(&job), bytes_of(&blank)];
        let memory = built.run(&inputs, SearchMemory::zeroed());
        (built.binding::<Receipt>(2), memory)
    };
    for (input, output) in permutations() {
        let (receipt, _) = search(
            &Puzzle::single(Params::NEPTUNE, &input),
            squeeze(&input),
            Digest::MAX,
            1,
        );
        assert_eq!(
            receipt.after,
            squeeze(&output).0.map(Element::word),
            "{input:?}"
        );
    }
    for vector in vectors("kernel_mast_hash") {
        let puzzle = Puzzle::kernel_mast_hash(
            from_value(vector["kernel_auth_path"].clone()).unwrap(),
            from_value(vector["header_auth_path"].clone()).unwrap(),
        );
        let [nonce, digest]: [Digest; 2] =
            ["nonce", "digest"].map(|key| from_value(vector[key].clone()).unwrap());
        let (receipt, mut found) = search(&puzzle, nonce, digest, count);
        assert_eq!(receipt.after, digest.0.map(Element::word));

        let is_hit = |item: &u32| {
            let mut nonce = nonce;
            nonce.0[0] = Element::new(nonce.0[0].value() + u64::from(*item));
            puzzle.hash(nonce) <= digest
        };
        let hits = &mut found.hits[..found.hit_count as usize];
        hits.sort_unstable();
        assert_eq!(hits, (0..count).filter(is_hit).collect::<Vec<_>>());
    }
}

#[test]
#[ignore = "needs clang++; scripts/check-metal runs it"]
fn msl_built_as_cpp_gives_the_vectors() {
    for &kernel in KERNELS
        .iter()
        .filter(|kernel| !kernel.features.contains(wgpu::Features::SHADER_F64))
    {
        for math in ["-ffp-contract=off", "-ffast-math"] {
            let flags = ["-O2", "-march=native", math];
            check_permute(&Built::new(kernel, PERMUTE, &flags));
            check_search(
                &Built::new(kernel, SEARCH, &flags),
                THREADS / kernel.threads_per_hash,
            );
            println!("{} gives the vectors with {math}", kernel.name);
        }
        for &entry in ENTRIES {
            Built::new(kernel, entry, &["-fsyntax-only"]);
        }
        println!(
            "{} is well-formed with all {} entry points",
            kernel.name,
            ENTRIES.len()
        );
    }
}
