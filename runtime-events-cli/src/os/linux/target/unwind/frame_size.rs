//! Works out the size of an x86-64 function's frame from its code.
//!
//! The unwind tables of a function with a frame pointer give its caller only in terms of rbp, which
//! the kernel does not show for a blocked thread. So this follows every path through the function,
//! and tracks how far the stack pointer has moved. It answers only if all paths agree.

use std::ops::RangeInclusive;

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess,
    OpKind, Register,
};
use rustc_hash::FxHashMap;

pub(super) const MAX_CODE_BYTES: u64 = 1 << 20;
/// How much code `caller` needs on each side.
pub(super) const AROUND_BYTES: usize = 9;
/// `mov rax, 15; syscall`
const SIGNAL_RETURN: &[u8] = b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05";

/// How far each register points below the caller's stack pointer, if that is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Depths {
    rsp: Option<i64>,
    rbp: Option<i64>,
    /// Where the loop ends that touches each page of a large frame.
    r11: Option<i64>,
    /// How much further down aligning may have moved rsp.
    slack: u64,
}

impl Depths {
    fn of(&mut self, register: Register) -> Option<&mut Option<i64>> {
        match register {
            Register::RSP => Some(&mut self.rsp),
            Register::RBP => Some(&mut self.rbp),
            Register::R11 => Some(&mut self.r11),
            _ => None,
        }
    }

    fn meet(self, other: Self) -> Self {
        let same = |one: Option<i64>, other| one.filter(|_| one == other);
        let (rsp, rbp) = (same(self.rsp, other.rsp), same(self.rbp, other.rbp));
        Self { rsp, rbp, r11: same(self.r11, other.r11), slack: self.slack.max(other.slack) }
    }

    fn after(mut self, instruction: &Instruction, info: &mut InstructionInfoFactory) -> Self {
        let (mut before, is_aligned) = (self, self.slack > 0);
        if instruction.flow_control() != FlowControl::Next {
            let is_jump = instruction.flow_control() == FlowControl::ConditionalBranch;
            return Self { r11: self.r11.filter(|_| is_jump), ..self };
        }
        for used in info.info(instruction).used_registers() {
            let is_read = matches!(used.access(), OpAccess::Read | OpAccess::CondRead);
            if let Some(depth) = self.of(used.register().full_register()).filter(|_| !is_read) {
                *depth = None;
            }
        }
        let (mnemonic, target, constant) = operation(instruction);
        let mut depth_of = |register| *before.of(register)?;
        let mut moved = |register, by: Option<i64>| depth_of(register)?.checked_sub(by?);
        let (register, depth) = match mnemonic {
            Mnemonic::Push | Mnemonic::Pop if target != Register::RSP => {
                let by = instruction.stack_pointer_increment().into();
                (Register::RSP, moved(Register::RSP, Some(by)))
            }
            Mnemonic::Add => (target, moved(target, constant)),
            Mnemonic::Sub => (target, moved(target, constant.and_then(i64::checked_neg))),
            Mnemonic::Mov => (target, moved(instruction.op1_register(), Some(0))),
            Mnemonic::Lea if instruction.memory_index() == Register::None => {
                let by = instruction.memory_displacement64() as i64;
                (target, moved(instruction.memory_base(), Some(by)))
            }
            Mnemonic::And if target == Register::RSP => {
                let alignment = constant.map(|mask| mask.wrapping_neg() as u64);
                let alignment = alignment.filter(|&bytes| bytes.is_power_of_two() && bytes <= 4096);
                self.slack = alignment.map_or(0, |bytes| bytes - 1);
                (target, moved(target, Some(0)).filter(|_| self.slack > 0 && !is_aligned))
            }
            // The loop is left once they are equal.
            Mnemonic::Cmp if ends_probe_loop(instruction) => (Register::RSP, self.r11),
            _ => return self,
        };
        if let Some(slot) = self.of(register) {
            *slot = depth.filter(|_| register != Register::RBP || !is_aligned);
        }
        self
    }
}

/// What an instruction does, to which register, and with which constant.
fn operation(instruction: &Instruction) -> (Mnemonic, Register, Option<i64>) {
    let constant = instruction.try_immediate(1).ok().map(|constant| constant as i64);
    match (instruction.mnemonic(), instruction.op0_register(), constant) {
        // GCC's shorter way to align the stack to 256 bytes.
        (Mnemonic::Mov, Register::SPL, Some(0)) => (Mnemonic::And, Register::RSP, Some(-256)),
        operation => operation,
    }
}

fn ends_probe_loop(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Cmp
        && (instruction.op0_register(), instruction.op1_register())
            == (Register::RSP, Register::R11)
}

/// How far the stack pointer is below the caller's, during the instruction that has the byte at
/// `offset` of the function `code`. The unwind tables put rbp at `rbp_depth`. A function that aligns
/// its frame has a range.
pub(super) fn at(code: &[u8], offset: u64, rbp_depth: u64) -> Option<RangeInclusive<u64>> {
    let instructions = Vec::from_iter(Decoder::new(64, code, DecoderOptions::NONE));
    let wanted = instructions.iter().position(|instruction| offset < instruction.next_ip())?;
    let mut flow = Flow { instructions, reached: FxHashMap::default(), at_switch: None };
    flow.follow(0, Depths { rsp: Some(8), rbp: None, r11: None, slack: 0 }, true)?;

    // The cases of a `match` are reached through a table, with the stack as it was at the jump.
    for index in 1..flow.instructions.len() {
        if flow.reached.contains_key(&wanted) {
            break;
        }
        if !flow.reached.contains_key(&index) {
            flow.follow(index, flow.at_switch?, false)?;
        }
    }
    let depths = flow.reached.get(&wanted)?;
    let size = u64::try_from(depths.rsp?).ok()?;
    (u64::try_from(depths.rbp?) == Ok(rbp_depth) && size >= rbp_depth)
        .then_some(size..=size + depths.slack)
}

struct Flow {
    instructions: Vec<Instruction>,
    /// The depths before each instruction, by its index.
    reached: FxHashMap<usize, Depths>,
    /// What holds at every indirect jump that is not a tail call.
    at_switch: Option<Depths>,
}

impl Flow {
    /// `None` if the code makes no sense. Unless `is_certain`, the start may be mere padding, which
    /// must not cast doubt on the code after it.
    fn follow(&mut self, start: usize, depths: Depths, is_certain: bool) -> Option<()> {
        let mut info = InstructionInfoFactory::new();
        let mut pending = vec![(start, depths)];
        while let Some((index, depths)) = pending.pop() {
            let Some(instruction) = self.instructions.get(index) else { continue };
            if !is_certain && index == start && instruction.mnemonic() == Mnemonic::Nop {
                continue;
            }
            let known = self.reached.get(&index).copied();
            let depths = known.map_or(depths, |known| known.meet(depths));
            if known == Some(depths) {
                continue;
            }
            self.reached.insert(index, depths);
            let after = depths.after(instruction, &mut info);
            let flow = instruction.flow_control();
            let repeats_probe = index > 0 && ends_probe_loop(&self.instructions[index - 1]);
            let is_branch =
                matches!(flow, FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch);
            if is_branch && !repeats_probe && instruction.op0_kind() == OpKind::NearBranch64 {
                let target = instruction.near_branch_target();
                if target < self.instructions.last()?.next_ip() {
                    let target = self.instructions.binary_search_by_key(&target, Instruction::ip);
                    pending.push((target.ok()?, after));
                }
            }
            match flow {
                _ if instruction.is_invalid() => return None,
                FlowControl::IndirectBranch if after.rbp.is_some() => {
                    self.at_switch = Some(self.at_switch.map_or(after, |other| other.meet(after)));
                }
                FlowControl::IndirectBranch
                | FlowControl::UnconditionalBranch
                | FlowControl::Return
                | FlowControl::Exception
                | FlowControl::Interrupt => {}
                _ => pending.push((index + 1, after)),
            }
        }
        Some(())
    }
}

/// What comes before an address that a function returns to.
#[derive(Clone, Copy)]
pub(super) enum Caller {
    /// A call of this address.
    Direct(u64),
    /// A call of the address that is stored here.
    Through(u64),
    /// A call through a register, or a signal.
    Other,
}

/// `code` surrounds `address`. `None` if no function can return there.
pub(super) fn caller(code: &[u8], address: u64) -> Option<Caller> {
    let (before, after) = code.split_at_checked(AROUND_BYTES)?;
    // Instructions cannot be decoded backwards, so try each length, the commonest first.
    let call = [5, 6, 2, 3, 4, 7, 8].into_iter().find_map(|length| {
        let (bytes, start) = (&before[AROUND_BYTES - length..], address - length as u64);
        let instruction = Decoder::with_ip(64, bytes, start, DecoderOptions::NONE).decode();
        (instruction.mnemonic() == Mnemonic::Call && instruction.len() == length)
            .then_some(instruction)
    });
    match call {
        Some(call) if call.is_call_near() => Some(Caller::Direct(call.near_branch_target())),
        Some(call) if call.is_ip_rel_memory_operand() => {
            Some(Caller::Through(call.ip_rel_memory_address()))
        }
        _ => (call.is_some() || after == SIGNAL_RETURN).then_some(Caller::Other),
    }
}
