//! Counting a run, where it cannot be kept.

use super::{Recording, Run};
use crate::{Error, Result};
use triton_vm::prelude::{Claim, NonDeterminism, Program};

fn record(
    code: &str,
    log2_kept: u32,
    mut watch: impl FnMut(u32) -> Result<()>,
) -> Result<Recording> {
    let program = Program::from_code(code).unwrap();
    let run = Run {
        claim: &Claim::about_program(&program),
        program: &program,
        secrets: &NonDeterminism::default(),
    };
    run.record(log2_kept, &mut watch)
}

#[test]
fn a_run_that_is_only_counted_has_the_height_of_one_that_is_kept() {
    for body in [
        "nop",
        "push 0 read_mem 5 pop 5 pop 1",
        "sponge_init sponge_squeeze sponge_absorb",
        "dup 0 addi 4000000000 pop_count pop 1",
    ] {
        let code =
            format!("push 3000 call turn halt turn: {body} addi -1 dup 0 skiz recurse return");
        let Ok(Recording::Whole(trace)) = record(&code, 22, |_| Ok(())) else {
            panic!("{body} was not kept");
        };
        let height = trace.log2_height();
        for kept in [8, height - 1] {
            let counted = record(&code, kept, |_| Ok(()));
            assert!(matches!(counted, Ok(Recording::Counted(it)) if it == height));
        }
        assert!(matches!(
            record(&code, height, |_| Ok(())),
            Ok(Recording::Whole(_))
        ));
    }
}

#[test]
fn whoever_watches_a_run_can_end_it() {
    let mut seen = Vec::new();
    let outcome = record("call spin spin: recurse", 22, |log2_height| {
        seen.push(log2_height);
        if log2_height < 12 {
            Ok(())
        } else {
            Err(Error::Cancelled)
        }
    });
    assert!(matches!(outcome, Err(Error::Cancelled)));
    assert_eq!(seen, [10, 11, 12]);
}
