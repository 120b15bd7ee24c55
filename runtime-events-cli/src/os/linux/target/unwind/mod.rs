//! Walks a stack from its innermost frame, for as long as each caller is certain.

mod frame_size;
mod memory;
mod recovery;

use std::sync::Arc;

use runtime_events::tools::{Code, NativeFrame, NativeStack, StackEnd};

use super::binary::{Base, Rule, Stored};
use super::maps::Maps;
use super::proc::Task;
use memory::Memory;

const MAX_FRAMES: usize = 2048;
/// Stands for an unknown frame pointer. framehop would take 0 for the start of the thread.
const POISON: u64 = 0xdead_dead_dead_dea8;
/// Where a signal's frame has the interrupted `ip`, `sp`, `fp` and `lr`.
const SIGNAL_SLOTS: [u64; 4] =
    if cfg!(target_arch = "aarch64") { [568, 560, 544, 552] } else { [168, 160, 120, 120] };

/// perf's user registers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Registers {
    pub ip: u64,
    pub sp: u64,
    /// rbp or x29.
    pub fp: u64,
    /// Only for aarch64.
    pub lr: u64,
}

#[derive(Default)]
pub(super) struct Walk {
    pub(super) stack: NativeStack,
    /// Whether it ended at an address that is in no known mapping.
    pub(super) left_the_maps: bool,
    /// The start of each mapping that it relied on.
    pub(super) mappings: Vec<u64>,
}

#[derive(Clone, Copy)]
struct Frame {
    ip: u64,
    sp: u64,
    fp: Option<u64>,
    lr: Option<u64>,
    /// Whether the thread was here, rather than in a function called from here.
    is_innermost: bool,
    /// Whether `ip` is past the instruction, which may be the last of its function or its line.
    is_past: bool,
}

impl Frame {
    fn interrupted_at(Registers { ip, sp, fp, lr }: Registers) -> Self {
        Self { ip, sp, fp: Some(fp), lr: Some(lr), is_innermost: true, is_past: false }
    }
}

pub(super) fn sample(maps: &mut Maps, registers: Registers, stack: &[u8], is_full: bool) -> Walk {
    let memory = Memory::Copied { start: registers.sp, bytes: stack, is_full };
    Walker::new(memory).run(maps, Frame::interrupted_at(registers))
}

/// The kernel shows no other registers of a blocked thread.
pub(super) fn blocked(maps: &mut Maps, task: Task, ip: u64, sp: u64, is_in_call: bool) -> Walk {
    let frame = Frame { ip, sp, fp: None, lr: None, is_innermost: true, is_past: is_in_call };
    Walker::new(Memory::live(task)).run(maps, frame)
}

struct Walker<'a> {
    memory: Memory<'a>,
    walk: Walk,
    /// How many frames there were when the frame pointer had to be worked out from the code.
    frames_before_recovery: Option<usize>,
    unnamed: Vec<(u64, Arc<NativeFrame>)>,
    /// The address in the process of the last frame.
    inner: u64,
}

impl<'a> Walker<'a> {
    fn new(memory: Memory<'a>) -> Self {
        let (walk, unnamed) = Default::default();
        Self { memory, walk, frames_before_recovery: None, unnamed, inner: 0 }
    }

    fn run(mut self, maps: &mut Maps, mut frame: Frame) -> Walk {
        self.walk.stack.end = loop {
            match self.visit(maps, frame) {
                Ok(_) if self.walk.stack.frames.len() >= MAX_FRAMES => break StackEnd::TooDeep,
                Ok(caller) => frame = caller,
                Err(end) => break end,
            }
        };
        // A stack that falls apart later casts doubt on what was worked out.
        if let (StackEnd::Broken, Some(count)) = (self.walk.stack.end, self.frames_before_recovery)
        {
            self.walk.stack.frames.truncate(count);
        }
        for (address, frame) in &self.unnamed {
            maps.note_unnamed(*address, frame);
        }
        self.walk
    }

    /// Adds the functions of `frame`, and returns its caller.
    fn visit(&mut self, maps: &Maps, mut frame: Frame) -> Result<Frame, StackEnd> {
        let in_process = frame.ip.wrapping_sub(frame.is_past.into());
        let Some(mapping) = maps.at(in_process) else {
            self.walk.left_the_maps = true;
            return Err(StackEnd::Broken);
        };
        if mapping.is_disputed && self.memory.task().is_none() {
            return Err(StackEnd::Broken);
        }
        if !self.walk.mappings.contains(&mapping.start) {
            self.walk.mappings.push(mapping.start);
        }
        let binary = match &mapping.binary {
            Ok(binary) => binary,
            Err(module) => {
                let unnamed = NativeFrame { module: Arc::clone(module), ..NativeFrame::default() };
                self.add(in_process, &[Arc::new(unnamed)]);
                return Err(StackEnd::Broken);
            }
        };
        let address = in_process.wrapping_sub(mapping.bias);
        let mut contents = binary.contents();
        let inner = std::mem::replace(&mut self.inner, in_process).wrapping_sub(mapping.bias);
        if !frame.is_innermost
            && let Some(callee) = binary.callee(&mut contents, address + 1)
            && !callee.contains(&inner)
        {
            self.add_tail_caller(contents.site(&binary.module, callee.start).frames.last());
        }
        let site = contents.site(&binary.module, address);
        self.add(in_process, &site.frames);
        let (base, offset) = match site.rule {
            Rule::Unknown => return Err(StackEnd::Broken),
            Rule::Start => return Err(StackEnd::Complete),
            Rule::Signal => return self.interrupted(frame),
            Rule::Stored(rule) => return self.stored_caller(frame, rule),
            Rule::Call { saves_return_address: false, .. } if frame.lr.is_none() => {
                return Err(StackEnd::Broken);
            }
            Rule::Call { base, offset, .. } => (base, offset),
        };
        let tables = contents.tables.as_mut().ok_or(StackEnd::Broken)?;
        if base == Base::Fp && frame.fp.is_none() {
            let place = recovery::Place { address, bias: mapping.bias, sp: frame.sp };
            frame.fp = recovery::frame_pointer(&mut self.memory, tables, place, offset);
            self.frames_before_recovery.get_or_insert(self.walk.stack.frames.len());
        }
        let base = if base == Base::Fp { frame.fp } else { Some(frame.sp) };
        let caller_sp = base.and_then(|base| base.checked_add(offset));
        let caller_sp = caller_sp.filter(|&sp| sp >= frame.sp).ok_or(StackEnd::Broken)?;
        // framehop must not fail to read, or it would settle on the frame pointer for this address.
        if caller_sp > frame.sp {
            self.memory.word(caller_sp.wrapping_sub(8))?;
        }
        let registers = [frame.ip, frame.sp, frame.fp.unwrap_or(POISON), frame.lr.unwrap_or(0)];
        let read = |address| self.memory.word(address).ok();
        let caller = tables.step(address, frame.is_innermost, registers, read);
        let [ip, sp, fp] =
            caller.filter(|caller| caller[1] == caller_sp).ok_or(StackEnd::Broken)?;
        let fp = Some(fp).filter(|&fp| fp != POISON);
        Ok(Frame { ip, sp, fp, lr: None, is_innermost: false, is_past: true })
    }

    fn add(&mut self, address: u64, frames: &[Arc<NativeFrame>]) {
        self.walk.stack.frames.extend_from_slice(frames);
        // The C library's inner functions seldom have names, and nobody misses them.
        let is_new = |frame: &&Arc<NativeFrame>| {
            frame.code == Code::Unknown
                && self.unnamed.iter().all(|(_, seen)| !Arc::ptr_eq(&seen.module, &frame.module))
        };
        if let Some(frame) = frames.last().filter(is_new) {
            self.unnamed.push((address, Arc::clone(frame)));
        }
    }

    /// Adds a function that was called, but that has left the stack by jumping to another.
    fn add_tail_caller(&mut self, frame: Option<&Arc<NativeFrame>>) {
        // The compiler may have moved part of a function elsewhere, under the same name.
        let inner = self.walk.stack.frames.last().map(|inner| &inner.function);
        let frame = frame.filter(|frame| {
            matches!(frame.code, Code::Own | Code::Dependency)
                && frame.is_named()
                && inner != Some(&frame.function)
        });
        self.walk.stack.frames.extend(frame.cloned());
    }

    fn stored_caller(&mut self, frame: Frame, rule: Stored) -> Result<Frame, StackEnd> {
        let stored = self.memory.word(frame.sp.wrapping_add_signed(rule.slot))?;
        let sp =
            stored.checked_add(rule.offset).filter(|&sp| sp > frame.sp).ok_or(StackEnd::Broken)?;
        let ip = self.memory.word(sp.wrapping_sub(8))?;
        let saved_fp = rule.fp_slot.map(|slot| self.memory.word(sp.wrapping_add_signed(slot)));
        let fp = saved_fp.transpose()?.or(frame.fp);
        Ok(Frame { ip, sp, fp, lr: None, is_innermost: false, is_past: true })
    }

    fn interrupted(&mut self, frame: Frame) -> Result<Frame, StackEnd> {
        let [ip, sp, fp, lr] =
            SIGNAL_SLOTS.map(|slot| self.memory.word(frame.sp.wrapping_add(slot)));
        Ok(Frame::interrupted_at(Registers { ip: ip?, sp: sp?, fp: fp?, lr: lr? }))
    }
}
