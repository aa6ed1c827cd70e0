//! The job that `bench` and `check` prove. It has no secret.

use tip5_prover::Job;
use tip5_prover::triton_vm::prelude::{Claim, NonDeterminism, Program};

/// Returns a job with two to this power of rows.
///
/// Its program is a loop whose tables are about as full as a Neptune proof's: the RAM's is the
/// tallest, and then the processor's, the op stack's and the hash table. Each turn of the loop
/// reads 25 words of memory, 10 of them new.
pub fn job(log2_height: u32) -> Job {
    let turns = (1u64 << log2_height) * 3 / 100;
    // Hashing ever new sponge states fills the cascade table, which would make even a short job
    // 2^16 rows tall. So a short job resets the sponge at each turn.
    let reset = if log2_height < 17 { "sponge_init" } else { "" };
    let code = format!(
        "sponge_init push {turns} push 0 push 0 push 0 push 0 push 0 call turn halt
         turn: dup 5 push 0 eq skiz return
           {reset} sponge_absorb_mem addi -10 sponge_absorb_mem
           dup 0 addi -1 read_mem 5 pop 5 pop 1
           swap 5 addi -1 swap 5 recurse"
    );
    let program = Program::from_code(&code).expect("the program is valid");
    Job::new(
        Claim::about_program(&program),
        program,
        NonDeterminism::default(),
    )
}
