//! Our own Triton VM: its instructions, as its specification defines them.
//!
//! The card is idle while a program runs, and the stock VM allocates in each step, so this one is
//! built for speed. When a step fails it only returns `None`. `recorder.rs` then asks the stock VM
//! for the reason.

use super::RunInputs;
use super::ram::Ram;
use super::record::{Cycle, HashPart, StackAccess, Trace};
use crate::field::{Base, Cubic};
use num_traits::{ConstOne, ConstZero, Zero};
use std::slice::Iter;
use triton_vm::isa::instruction::{AnInstruction, Instruction};
use triton_vm::isa::op_stack::NUM_OP_STACK_REGISTERS as REGISTERS;
use triton_vm::prelude::tip5::RATE;
use triton_vm::prelude::{Digest, Tip5};
use triton_vm::table::ram::RamTableCall;
use triton_vm::twenty_first::prelude::Sponge;
use triton_vm::twenty_first::util_types::sponge::Domain;

/// A call that has not returned.
#[derive(Clone, Copy, Default)]
struct Frame {
    origin: usize,
    destination: usize,
}

/// A program in mid-run, with the trace that it has recorded so far.
pub(super) struct RecordingVm<'a> {
    pub(super) trace: Trace,
    pub(super) has_halted: bool,
    pub(super) input: Iter<'a, Base>,
    pub(super) output: Vec<Base>,
    secret_words: Iter<'a, Base>,
    secret_digests: Iter<'a, Digest>,
    /// The top is last. Between steps it has at least sixteen words, and no instruction takes more,
    /// so indexing from the top cannot panic.
    stack: Vec<Base>,
    frames: Vec<Frame>,
    address: usize,
    clock: u32,
    ram: Ram,
    sponge: Option<Tip5>,
}

impl<'a> RecordingVm<'a> {
    /// The VM before its first instruction. The stack has sixteen words, with the program's digest
    /// at the bottom and zeros above it.
    pub(super) fn new(run: RunInputs<'a>, trace: Trace) -> Self {
        let mut stack = run.claim.program_digest.reversed().values().to_vec();
        stack.resize(REGISTERS, Base::ZERO);
        Self {
            trace,
            has_halted: false,
            input: run.claim.input.iter(),
            output: Vec::new(),
            secret_words: run.secrets.individual_tokens.iter(),
            secret_digests: run.secrets.digests.iter(),
            stack,
            frames: Vec::new(),
            address: 0,
            clock: 0,
            ram: Ram::new(&run.secrets.ram),
            sponge: None,
        }
    }

    /// Runs and records one instruction. It returns `None` if the program fails there.
    pub(super) fn step(&mut self) -> Option<()> {
        let instruction = *self.trace.instructions.get(self.address)?;
        *self.trace.visits.get_mut(self.address)? += 1;
        self.record_cycle(instruction)?;
        let height_before = self.stack.len();
        self.address += instruction.size();
        self.execute(instruction)?;

        // The top sixteen words are the registers. For each word by which the stack grew or shrank,
        // one word moved between them and the memory under them.
        let height = self.stack.len();
        if height < REGISTERS {
            return None;
        }
        for pointer in height.min(height_before)..height.max(height_before) {
            self.trace.add_stack_access(StackAccess {
                word: self.stack[pointer - REGISTERS],
                pointer: pointer as u32,
                clock: self.clock,
                is_shrinking: height < height_before,
            });
        }
        self.clock += 1;
        Some(())
    }

    /// Records the registers before an instruction. Each number fits a `u32` in any run that ends
    /// well, as a run has under 2^25 rows.
    fn record_cycle(&mut self, instruction: Instruction) -> Option<()> {
        let first_read = match instruction {
            Instruction::MerkleStep => self.trace.siblings.len(),
            _ => self.trace.ram.len(),
        };
        let frame = self.frames.last().copied().unwrap_or_default();
        self.trace.add_cycle(Cycle {
            stack_top: *self.stack.last_chunk()?,
            stack_height: self.stack.len() as u32,
            address: self.address as u32,
            jump_depth: self.frames.len() as u32,
            jump_origin: frame.origin as u32,
            jump_destination: frame.destination as u32,
            first_read: first_read as u32,
        });
        Some(())
    }

    /// Does what the instruction does. `self.address` has already moved on to the next instruction.
    fn execute(&mut self, instruction: Instruction) -> Option<()> {
        use AnInstruction::*;
        match instruction {
            Push(word) => self.stack.push(word),
            Pop(count) => self.stack.truncate(self.stack.len() - count.num_words()),
            Dup(depth) => self.stack.push(self.at(depth.into())),
            Swap(depth) => {
                let places = [0, depth.into()].map(|it| self.place_of(it));
                self.stack.swap(places[0], places[1]);
            }
            Pick(depth) => self.top_down_to(depth.into()).rotate_left(1),
            Place(depth) => self.top_down_to(depth.into()).rotate_right(1),
            Divine(count) => {
                for _ in 0..count.num_words() {
                    self.stack.push(*self.secret_words.next()?);
                }
            }
            ReadIo(count) => {
                for _ in 0..count.num_words() {
                    self.stack.push(*self.input.next()?);
                }
            }
            WriteIo(count) => {
                for _ in 0..count.num_words() {
                    self.output.push(self.stack.pop()?);
                }
            }

            Halt => self.has_halted = true,
            Nop => {}
            Skiz => {
                if self.stack.pop()?.is_zero() {
                    self.address += self.trace.instructions.get(self.address)?.size();
                }
            }
            Call(destination) => {
                let destination = usize::try_from(destination.value()).ok()?;
                let origin = std::mem::replace(&mut self.address, destination);
                self.frames.push(Frame {
                    origin,
                    destination,
                });
            }
            Return => self.address = self.frames.pop()?.origin,
            RecurseOrReturn if self.at(5) == self.at(6) => self.address = self.frames.pop()?.origin,
            Recurse | RecurseOrReturn => self.address = self.frames.last()?.destination,
            Assert => require(self.stack.pop()? == Base::ONE)?,
            AssertVector => {
                let digest: [Base; Digest::LEN] = self.pop_words();
                require((0..Digest::LEN).all(|depth| digest[depth] == self.at(depth)))?;
            }

            ReadMem(count) => {
                let mut pointer = self.stack.pop()?;
                for _ in 0..count.num_words() {
                    let word = self.read(pointer);
                    self.stack.push(word);
                    pointer -= Base::ONE;
                }
                self.stack.push(pointer);
            }
            WriteMem(count) => {
                let mut pointer = self.stack.pop()?;
                for _ in 0..count.num_words() {
                    let word = self.stack.pop()?;
                    self.ram.write(pointer, word);
                    self.record_ram_access(pointer, word, true);
                    pointer += Base::ONE;
                }
                self.stack.push(pointer);
            }
            XxDotStep => self.dot_step(3),
            XbDotStep => self.dot_step(1),

            Add | AddI(_) | Mul | Invert | Eq | XxAdd | XxMul | XInvert | XbMul => {
                self.field_operation(instruction)?;
            }
            Split | Lt | And | Xor | Log2Floor | Pow | DivMod | PopCount => {
                self.u32_operation(instruction)?;
            }
            Hash | SpongeInit | SpongeAbsorb | SpongeAbsorbMem | SpongeSqueeze | MerkleStep
            | MerkleStepMem => self.hash_operation(instruction)?,
        }
        Some(())
    }

    fn field_operation(&mut self, instruction: Instruction) -> Option<()> {
        use AnInstruction::*;
        if matches!(instruction, XxAdd | XxMul | XInvert | XbMul) {
            let result = match instruction {
                XxAdd => self.pop_cubic() + self.pop_cubic(),
                XxMul => self.pop_cubic() * self.pop_cubic(),
                XbMul => self.stack.pop()? * self.pop_cubic(),
                _ => nonzero(self.pop_cubic())?.inverse(),
            };
            self.push_words(&result.coefficients);
            return Some(());
        }
        let top = self.stack.pop()?;
        let result = match instruction {
            Add => top + self.stack.pop()?,
            AddI(term) => top + term,
            Mul => top * self.stack.pop()?,
            Eq => u8::from(top == self.stack.pop()?).into(),
            _ => nonzero(top)?.inverse(),
        };
        self.stack.push(result);
        Some(())
    }

    /// The instructions that the u32 table proves. It knows only some of them, so `xor` is recorded
    /// as `and`, and `div_mod` as `lt` and `split`.
    fn u32_operation(&mut self, instruction: Instruction) -> Option<()> {
        use AnInstruction::*;
        let result: Base = match instruction {
            Split => {
                let value = self.stack.pop()?.value();
                let low = value as u32;
                let high = (value >> 32) as u32;
                self.trace.add_u32_call(Split, low.into(), high);
                self.stack.push(high.into());
                low.into()
            }
            Pow => {
                let base = self.stack.pop()?;
                let exponent = self.pop_u32()?;
                self.trace.add_u32_call(Pow, base, exponent);
                base.mod_pow(exponent.into())
            }
            DivMod => {
                let numerator = self.pop_u32()?;
                let denominator = self.pop_u32()?;
                let quotient = numerator.checked_div(denominator)?;
                let remainder = numerator % denominator;
                self.trace.add_u32_call(Lt, remainder.into(), denominator);
                self.trace.add_u32_call(Split, numerator.into(), quotient);
                self.stack.push(quotient.into());
                remainder.into()
            }
            Log2Floor | PopCount => {
                let operand = self.pop_u32()?;
                self.trace.add_u32_call(instruction, operand.into(), 0);
                match instruction {
                    Log2Floor => operand.checked_ilog2()?.into(),
                    _ => operand.count_ones().into(),
                }
            }
            _ => {
                let left = self.pop_u32()?;
                let right = self.pop_u32()?;
                let (vouched_as, result) = match instruction {
                    Lt => (Lt, u32::from(left < right)),
                    And => (And, left & right),
                    _ => (And, left ^ right),
                };
                self.trace.add_u32_call(vouched_as, left.into(), right);
                result.into()
            }
        };
        self.stack.push(result);
        Some(())
    }

    fn hash_operation(&mut self, instruction: Instruction) -> Option<()> {
        use AnInstruction::*;
        match instruction {
            Hash => {
                let input = self.pop_words();
                self.hash(input);
            }
            SpongeInit => {
                let sponge = self.sponge.insert(Tip5::init());
                self.trace.add_sponge_reset(sponge.state);
            }
            SpongeAbsorb => {
                let words = self.pop_words();
                self.absorb(words)?;
            }
            // The first four words that it absorbs also replace the four under the pointer.
            SpongeAbsorbMem => {
                let mut pointer = self.stack.pop()?;
                let words: [Base; RATE] = self.read_run(&mut pointer);
                self.pop_words::<4>();
                self.push_words(&words[..4]);
                self.stack.push(pointer);
                self.absorb(words)?;
            }
            SpongeSqueeze => {
                let sponge = self.sponge.as_mut()?;
                let states = sponge.trace();
                self.trace
                    .add_permutation(HashPart::SPONGE, SpongeSqueeze, &states);
                self.push_words(&states[0][..RATE]);
            }
            MerkleStep => {
                let sibling = *self.secret_digests.next()?;
                self.trace.siblings.push(sibling);
                self.merkle_step(sibling.values())?;
            }
            // This is `merkle_step_mem`, which reads the sibling from where the word at depth 7
            // points.
            _ => {
                let place = self.place_of(7);
                let mut pointer = self.stack[place];
                let sibling = self.read_run(&mut pointer);
                self.stack[place] = pointer;
                self.merkle_step(sibling)?;
            }
        }
        Some(())
    }

    /// Hashes ten words with Tip5's hash of fixed length, and pushes the digest.
    fn hash(&mut self, input: [Base; RATE]) {
        let mut tip5 = Tip5::new(Domain::FixedLength);
        tip5.state[..RATE].copy_from_slice(&input);
        self.trace
            .add_permutation(HashPart::FIXED, Instruction::Hash, &tip5.trace());
        self.push_words(&tip5.state[..Digest::LEN]);
    }

    fn absorb(&mut self, words: [Base; RATE]) -> Option<()> {
        let sponge = self.sponge.as_mut()?;
        sponge.state[..RATE].copy_from_slice(&words);
        self.trace
            .add_permutation(HashPart::SPONGE, Instruction::SpongeAbsorb, &sponge.trace());
        Some(())
    }

    /// Goes one level up a Merkle tree. The stack has a node's digest on top and its index under
    /// that, and both are replaced with the parent's.
    fn merkle_step(&mut self, sibling: [Base; Digest::LEN]) -> Option<()> {
        let own = self.pop_words();
        let index = self.pop_u32()?;
        self.trace
            .add_u32_call(Instruction::Split, index.into(), index / 2);
        self.stack.push((index / 2).into());
        let children = if index % 2 == 0 {
            [own, sibling]
        } else {
            [sibling, own]
        };
        self.hash(children.as_flattened().try_into().ok()?);
        Some(())
    }

    /// One step of a dot product. The top two words point to its factors in the RAM. The first has
    /// `first_length` words, and the second is cubic. This adds their product to the three words
    /// under the pointers, and moves both pointers past their factors.
    fn dot_step(&mut self, first_length: usize) {
        let [mut first_pointer, mut second_pointer] = self.pop_words();
        let mut first = Cubic::ZERO;
        for limb in &mut first.coefficients[..first_length] {
            [*limb] = self.read_run(&mut first_pointer);
        }
        let second = Cubic::new(self.read_run(&mut second_pointer));
        let sum = self.pop_cubic() + first * second;
        self.push_words(&sum.coefficients);
        self.push_words(&[first_pointer, second_pointer]);
    }

    fn read(&mut self, pointer: Base) -> Base {
        let word = self.ram.read(pointer);
        self.record_ram_access(pointer, word, false);
        word
    }

    /// Reads N words at rising addresses, and leaves the pointer after the last.
    fn read_run<const N: usize>(&mut self, pointer: &mut Base) -> [Base; N] {
        std::array::from_fn(|_| {
            let word = self.read(*pointer);
            *pointer += Base::ONE;
            word
        })
    }

    fn record_ram_access(&mut self, pointer: Base, word: Base, is_write: bool) {
        self.trace.add_ram_access(RamTableCall {
            clk: self.clock,
            ram_pointer: pointer,
            ram_value: word,
            is_write,
        });
    }

    /// The index in `stack` of the word this far under the top.
    fn place_of(&self, depth: usize) -> usize {
        self.stack.len() - 1 - depth
    }

    fn at(&self, depth: usize) -> Base {
        self.stack[self.place_of(depth)]
    }

    fn top_down_to(&mut self, depth: usize) -> &mut [Base] {
        let lowest = self.place_of(depth);
        &mut self.stack[lowest..]
    }

    /// Pops N words, and returns them with the top of the stack first.
    fn pop_words<const N: usize>(&mut self) -> [Base; N] {
        let words = std::array::from_fn(|depth| self.at(depth));
        self.stack.truncate(self.stack.len() - N);
        words
    }

    /// Pushes the words so that the first ends up on top.
    fn push_words(&mut self, words: &[Base]) {
        self.stack.extend(words.iter().rev());
    }

    fn pop_cubic(&mut self) -> Cubic {
        Cubic::new(self.pop_words())
    }

    fn pop_u32(&mut self) -> Option<u32> {
        self.stack.pop()?.value().try_into().ok()
    }
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

fn nonzero<T: Zero>(value: T) -> Option<T> {
    (!value.is_zero()).then_some(value)
}
