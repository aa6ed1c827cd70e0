//! Tests that every struct that the host and a shader share has the same layout in both.

use super::pass::PassJob;
use super::receipt::{Receipt, Ticket};
use super::search::{SearchMemory, passes::SearchJob};
use crate::kernel::ENTRIES;
use crate::kernel::program::{Program, Quad, Round, Schedule, SiblingParts};
use crate::kernel::translate::validated;
use crate::{Options, Shader};
use naga::{AddressSpace, Handle, Module, Type, TypeInner};
use std::mem::offset_of;

/// A struct's size, and each field's name and offset.
type Layout = (usize, Vec<(String, usize)>);

/// The layouts of Rust structs, under the names of their WGSL twins.
macro_rules! twins {
    ($($name:ident { $($field:ident),* })*) => {
        [$((
            stringify!($name),
            (size_of::<$name>(), vec![$((stringify!($field).into(), offset_of!($name, $field))),*]),
        )),*]
    };
}

type SearchReport = PassReport;

/// The twin of the shaders' report. Only this test needs it, as the host reads a bare receipt.
struct PassReport {
    receipt: Receipt,
}

/// The structs in a type, itself included.
fn structs_in(module: &Module, ty: Handle<Type>) -> Vec<(String, Layout)> {
    match &module.types[ty].inner {
        TypeInner::Array { base, .. } => structs_in(module, *base),
        TypeInner::Struct { members, span } => {
            let fields = members
                .iter()
                .map(|member| (member.name.clone().unwrap(), member.offset as usize));
            let own = (
                module.types[ty].name.clone().unwrap(),
                (*span as usize, fields.collect()),
            );
            let inner = members
                .iter()
                .flat_map(|member| structs_in(module, member.ty));
            inner.chain([own]).collect()
        }
        _ => Vec::new(),
    }
}

#[test]
fn every_struct_in_a_buffer_has_a_rust_twin_with_its_layout() {
    let twins: &[(&str, Layout)] = &twins! {
        Quad { lo, hi }
        Round { link, live, keys, unused }
        Program { length, rounds, keys }
        Schedule { rounds, keys }
        Ticket { number, count, probe, workgroups }
        Receipt { before, after, stored, ticket_number, workgroups_run }
        SearchJob {
            ticket, nonce, threshold, source, destination, first_guess,
            sibling_count, siblings_per_layer, probe_sibling
        }
        SiblingParts { states }
        SearchReport { receipt }
        SearchMemory { hit_count, hits, tables }
        PassJob {
            ticket, flags, input, output, states, length, lane, item_stride, cell_gap, probe_result
        }
        PassReport { receipt }
    };
    // Kernels differ in arithmetic alone, so one of them shows every buffer.
    let shaders = Shader::all(&Options::new().kernel("u32")).unwrap();
    assert_eq!(shaders.len(), ENTRIES.len());
    for shader in shaders {
        let source = shader.kernel.source(&shader.entry);
        let (module, _) = validated(&source, shader.features()).unwrap();
        let shared = module
            .global_variables
            .iter()
            .filter(|(_, global)| {
                matches!(
                    global.space,
                    AddressSpace::Uniform | AddressSpace::Storage { .. }
                )
            })
            .flat_map(|(_, global)| structs_in(&module, global.ty));
        let shared: Vec<_> = shared.collect();
        assert!(!shared.is_empty());
        for (name, (size, fields)) in shared {
            let twin = twins.iter().find(|(twin, _)| *twin == name);
            let (_, (twin_size, twin_fields)) =
                twin.unwrap_or_else(|| panic!("list the Rust twin of {name} in this test"));
            assert_eq!(&fields, twin_fields, "{name}");
            // The host may pad a uniform to a whole number of 16-byte rows.
            assert!(
                [size, size.next_multiple_of(16)].contains(twin_size),
                "{name}"
            );
        }
    }
}
