//! The WGSL module, called from a shader whose own names are the module's inner ones.

use crate::fixtures::*;
use crate::vectors::VECTORS;
use tip5_gpu::{Element, Params, wgpu};
use twenty_first::prelude::BFieldElement;

/// Takes and gives canonical values. `STEP` is one of the statements below.
const SHADER: &str = "
    alias State = array<vec2<u32>, 16>;
    alias Quad = array<vec2<u32>, 5>;
    const WORKGROUP_SIZE = 3u;
    @group(0) @binding(0) var<storage, read_write> byte_map: array<State>;

    @compute @workgroup_size(WORKGROUP_SIZE)
    fn permute(@builtin(local_invocation_index) thread: u32, @builtin(global_invocation_id) id: vec3<u32>) {
        tip5_init(thread, WORKGROUP_SIZE);
        if id.x >= arrayLength(&byte_map) { return; }
        var s: State;
        for (var i = 0; i < 16; i++) { s[i] = tip5_from_value(byte_map[id.x][i]); }
        STEP
        for (var i = 0; i < 16; i++) { byte_map[id.x][i] = tip5_value(s[i]); }
    }";
const PERMUTE: &str = "s = tip5_permute(s);";
const HASH_PAIR: &str = "
    var hash = tip5_hash_pair(Quad(s[0], s[1], s[2], s[3], s[4]), Quad(s[5], s[6], s[7], s[8], s[9]));
    for (var i = 0; i < 5; i++) { s[i] = hash[i]; }";

/// Takes each lane's number as a word, which may be unreduced, and gives words.
const ARITHMETIC: &str = "
    let a = byte_map[id.x][0];
    let b = byte_map[id.x][1];
    byte_map[id.x][0] = tip5_add(a, b);
    byte_map[id.x][1] = tip5_subtract(a, b);
    byte_map[id.x][2] = tip5_multiply(a, b);
    if true { return; }";

fn run(app: &App, module: &str, step: &str, values: &[u64]) -> Vec<u64> {
    let shader = app
        .device
        .create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(
                (module.to_owned() + &SHADER.replace("STEP", step)).into(),
            ),
        });
    let pipeline = (app.device).create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &shader,
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let buffer = app.upload(&Vec::from_iter(
        values.iter().copied().map(BFieldElement::from_raw_u64),
    ));
    let bindings = app.device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &[wgpu::BindGroupEntry {
            binding: 0,
            resource: buffer.as_entire_binding(),
        }],
    });
    app.submit(|encoder| {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &bindings, &[]);
        pass.dispatch_workgroups(values.len().div_ceil(3 * 16) as u32, 1, 1);
    });
    app.download(&buffer)
        .iter()
        .map(|it| it.raw_u64())
        .collect()
}

fn app_with_every_feature() -> App {
    let optional = wgpu::Features::SHADER_INT64 | wgpu::Features::SHADER_F64;
    let features = EVERY_KERNEL[0].device().features & optional;
    App::with(wgpu::Limits::default(), features, "u32")
}

#[test]
fn every_kernels_module_adds_subtracts_and_multiplies() {
    let halves = [0, 1, 2, 0x7fff, 1 << 31, u32::MAX - 1, u32::MAX].map(u64::from);
    let words = halves.map(|hi| halves.map(|lo| hi << 32 | lo)).concat();
    let pairs = Vec::from_iter(words.iter().flat_map(|a| words.iter().map(|b| [*a, *b])));
    let inputs = Vec::from_iter(pairs.iter().flat_map(|pair| pair.repeat(8)));
    let app = app_with_every_feature();
    for hasher in &*EVERY_KERNEL {
        let outputs = run(&app, &hasher.wgsl_module(), ARITHMETIC, &inputs);
        for (pair, output) in pairs.iter().zip(outputs.chunks(16)) {
            let [a, b] = pair.map(|word| BFieldElement::from_raw_u64(word % Element::MODULUS));
            let expected = [a + b, a - b, a * b].map(|it| it.raw_u64());
            assert_eq!(output[..3], expected, "{pair:x?} in {}", hasher.kernel());
        }
    }
}

#[test]
fn every_kernels_module_permutes_in_a_callers_shader() {
    let app = app_with_every_feature();
    let inputs = Vec::from_iter(VECTORS.permute.iter().flat_map(|case| case.input));
    let outputs = Vec::from_iter(VECTORS.permute.iter().flat_map(|case| case.output));
    for hasher in EVERY_KERNEL
        .iter()
        .filter(|it| it.device().backend.is_some())
    {
        let permuted = run(&app, &hasher.wgsl_module(), PERMUTE, &inputs);
        assert_eq!(permuted, outputs, "{}", hasher.kernel());
    }
}

#[test]
fn a_cpu_handles_module_needs_no_feature_and_takes_its_parameters() {
    let cpu = EVERY_KERNEL.last().unwrap().with_params(Params::NOCKCHAIN);
    let inputs = Vec::from_iter(0..16);
    let digest = |first| tip5_gpu::Digest(std::array::from_fn(|i| Element::new(inputs[first + i])));
    let expected = Params::NOCKCHAIN.hash_pair(digest(0), digest(5));
    let hashed = run(&ROOMY, &cpu.wgsl_module(), HASH_PAIR, &inputs);
    assert_eq!(hashed[..5], expected.0.map(Element::value));
}
