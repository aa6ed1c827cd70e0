//! Tests that each shader's `Params` has the layout of its twin in `params.rs`, and that each
//! matrix of a call goes to the binding of its name.

use super::params::*;
use super::{Matrix, NttDirection, ShaderCall, shader_sources};
use crate::Prover;
use crate::testing::first_adapter;
use bytemuck::Zeroable;
use std::collections::{BTreeMap, HashMap};
use std::mem::offset_of;
use tip5_gpu::wgpu::naga::front::wgsl;
use tip5_gpu::wgpu::naga::{Module, TypeInner};
use tip5_gpu::{Hasher, Wait};

/// Each field's name, offset and size in bytes.
type FieldLayouts = Vec<(String, usize, usize)>;

/// The fields of a Rust struct. It does not compile unless all of them are named.
macro_rules! fields {
    ($name:ident { $($field:ident),* }) => {{
        let $name { $($field),* } = Zeroable::zeroed();
        vec![$((stringify!($field).to_owned(), offset_of!($name, $field), size_of_val(&$field))),*]
    }};
}

fn fields_in_rust(shader: &str) -> FieldLayouts {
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
fn fields_in_wgsl(module: &Module) -> FieldLayouts {
    let mut globals = module.global_variables.iter().map(|(_, global)| global);
    let params = globals.find(|it| it.binding.is_some_and(|place| place.binding == 0));
    let TypeInner::Struct { members, .. } = &module.types[params.unwrap().ty].inner else {
        panic!("the parameters are not a struct");
    };
    let mut fields = FieldLayouts::new();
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

/// Each shader, parsed, by its name.
fn modules() -> HashMap<String, Module> {
    let hasher = Hasher::open(&first_adapter()).wait().unwrap();
    let sources = shader_sources(hasher.device().features, &hasher.wgsl_module());
    assert_eq!(sources.len(), 10);
    let parse = |(name, source): (String, String)| (name, wgsl::parse_str(&source).unwrap());
    sources.into_iter().map(parse).collect()
}

#[test]
fn every_shaders_parameters_are_laid_out_as_the_hosts_are() {
    for (name, module) in modules() {
        assert_eq!(fields_in_wgsl(&module), fields_in_rust(&name), "{name}");
    }
}

/// The names of a shader's bindings from 1 on.
fn matrices_in_wgsl(module: &Module) -> Vec<&str> {
    let mut by_binding = BTreeMap::new();
    for (_, global) in module.global_variables.iter() {
        if let Some(place) = global.binding.filter(|it| it.binding > 0) {
            by_binding.insert(place.binding, global.name.as_deref().unwrap());
        }
    }
    by_binding.into_values().collect()
}

#[test]
fn every_matrix_of_a_call_goes_to_the_binding_of_its_name() {
    let prover = Prover::open(&first_adapter()).unwrap();
    let gpu = prover.plain_gpu();
    let mut unchecked = modules();
    // It makes a call with a new matrix for each field, and follows each matrix to its binding.
    macro_rules! check {
        ($variant:ident { $($field:ident),* } $(, $direction:expr)?) => {{
            $(let $field = &gpu.matrix(1, 1).unwrap();)*
            let call = ShaderCall::$variant {
                $(direction: $direction,)?
                params: Zeroable::zeroed(),
                $($field),*
            };
            let fields = [$((stringify!($field), $field)),*];
            let field_of = |matrix: &Matrix| {
                let field = fields.iter().find(|(_, own)| std::ptr::eq(*own, matrix));
                field.unwrap().0
            };
            let bound = Vec::from_iter(call.bindings().1.into_iter().map(field_of));
            let shader = format!("{:?}", call.shader()).to_lowercase();
            let module = unchecked.remove(&shader).unwrap();
            assert_eq!(bound, matrices_in_wgsl(&module), "{shader}");
        }};
    }
    check!(Absorb { cells, sponges });
    check!(Copy {
        source,
        destination
    });
    check!(Dots {
        vectors,
        weights,
        dots
    });
    check!(Gather {
        rows,
        source,
        destination
    });
    check!(
        Ntt {
            twiddles,
            high,
            source,
            cells
        },
        NttDirection::ToValues
    );
    check!(
        Ntt {
            twiddles,
            high,
            source,
            cells
        },
        NttDirection::ToCoefficients
    );
    check!(Parents {
        lefts,
        rights,
        parents
    });
    check!(Scan { columns, cells });
    check!(Tape { tape, cells });
    check!(Twiddles { twiddles });
    assert!(unchecked.is_empty());
}
