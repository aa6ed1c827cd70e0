//! Tests that each shader's `Params` has the layout of its twin in `params.rs`.

use super::params::*;
use super::shader_sources;
use crate::testing::first_adapter;
use std::mem::offset_of;
use tip5_gpu::wgpu::naga::front::wgsl;
use tip5_gpu::wgpu::naga::{Module, TypeInner};
use tip5_gpu::{Hasher, Wait};

/// Each field's name, offset and size in bytes.
type Fields = Vec<(String, usize, usize)>;

/// The fields of a Rust struct. It does not compile unless all of them are named.
macro_rules! fields {
    ($name:ident { $($field:ident),* }) => {{
        let $name { $($field),* } = bytemuck::Zeroable::zeroed();
        vec![$((stringify!($field).to_owned(), offset_of!($name, $field), size_of_val(&$field))),*]
    }};
}

fn fields_in_rust(shader: &str) -> Fields {
    match shader {
        "absorb" => fields! { AbsorbParams { height, width, permutations, first_row } },
        "copy" => fields! {
            CopyParams {
                source_start, source_column_step, source_row_step, source_first_row, source_height,
                target_start, target_column_step, target_row_step, rows
            }
        },
        "dots" => fields! { DotsParams { length, first_vector, vector_count, list_count } },
        "forward" | "inverse" => fields! {
            NttParams {
                high_factor, scale, cell_count, first_stage, stages, run_bits, high_shift, has_high,
                reads_source
            }
        },
        "gather" => fields! { GatherParams { source_height, width, row_count, target_start } },
        "parents" => fields! { ParentsParams { first, end, parent_count, row_step, child_width } },
        "scan" => fields! { ScanParams { rows, pitch, first_step } },
        "tape" => fields! {
            TapeParams { offset, generator, reversed_bits, first_row, rows, pitch, length }
        },
        "twiddles" => fields! { TwiddlesParams { offset, generator, log_height } },
        other => panic!("list the parameters of {other} in this test"),
    }
}

/// The fields of the struct at binding 0, where a dispatch puts its parameters.
fn fields_in_wgsl(module: &Module) -> Fields {
    let mut globals = module.global_variables.iter().map(|(_, global)| global);
    let params = globals.find(|it| it.binding.is_some_and(|place| place.binding == 0));
    let TypeInner::Struct { members, .. } = &module.types[params.unwrap().ty].inner else {
        panic!("the parameters are not a struct");
    };
    let mut fields = Fields::new();
    for member in members {
        let size = module.types[member.ty].inner.size(module.to_ctx());
        fields.push((
            member.name.clone().unwrap(),
            member.offset as usize,
            size as usize,
        ));
    }
    fields
}

#[test]
fn every_shaders_parameters_are_laid_out_as_the_hosts_are() {
    let hasher = Hasher::open(&first_adapter()).wait().unwrap();
    let shaders = shader_sources(hasher.device().features, &hasher.wgsl_module());
    assert_eq!(shaders.len(), 10);
    for (name, source) in shaders {
        let module = wgsl::parse_str(&source).unwrap();
        assert_eq!(fields_in_wgsl(&module), fields_in_rust(&name), "{name}");
    }
}
