//! A binary's unwind tables.
//!
//! framehop takes each step. Where it finds no rule, or cannot follow one, it follows the frame
//! pointer instead, and does not say so. So each rule is looked at here first, and framehop is asked
//! only for steps that it can take for certain.

use std::io::{Read, Seek};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use framehop::{ExplicitModuleSectionInfo, FrameAddress, Module, Unwinder};
use gimli::{
    BaseAddresses, CfaRule, CieOrFde, EhFrame, EhFrameOffset, EndianSlice, LittleEndian, Operation,
    Register, RegisterRule, UnwindContext, UnwindSection,
};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ReadCache};
use rustc_hash::FxHashMap;

const MAX_SECTION_BYTES: u64 = 256 << 20;
const MAX_FRAME_SIZES: usize = 4096;
const IS_ARM: bool = cfg!(target_arch = "aarch64");
const SP: Register = if IS_ARM { gimli::AArch64::SP } else { gimli::X86_64::RSP };
const FP: Register = if IS_ARM { gimli::AArch64::X29 } else { gimli::X86_64::RBP };
const RETURN_ADDRESS: Register = if IS_ARM { gimli::AArch64::X30 } else { gimli::X86_64::RA };
/// `rsp + 8`, and 8 more once the stub has pushed its index, at its 11th byte.
const PLT_RULE: &[u8] = b"\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22";

#[cfg(target_arch = "aarch64")]
use framehop::aarch64::{CacheAarch64 as Cache, UnwinderAarch64 as Framehop};
#[cfg(not(target_arch = "aarch64"))]
use framehop::x86_64::{CacheX86_64 as Cache, UnwinderX86_64 as Framehop};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Sp,
    Fp,
}

/// How to find the caller of the code at some address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Unknown,
    /// The thread started here.
    Start,
    /// A signal handler returns here, and the interrupted registers are on the stack.
    Signal,
    /// The caller's stack pointer is `offset` above `base`.
    Call {
        base: Base,
        offset: u64,
        saves_return_address: bool,
    },
    /// The function has aligned its stack, and stored the old pointer, as assembly for ciphers does.
    /// framehop cannot follow this rule.
    Stored(Stored),
}

/// The caller's stack pointer is `offset` above the word that is at `slot` from the stack pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stored {
    pub slot: i64,
    pub offset: u64,
    /// Where rbp is saved, from the caller's stack pointer, if it is.
    pub fp_slot: Option<i64>,
}

pub struct Tables {
    eh_frame: Arc<[u8]>,
    bases: BaseAddresses,
    /// Each function's addresses and the offset of its entry, in order of address.
    functions: Vec<(Range<u64>, usize)>,
    unwinder: Framehop<Arc<[u8]>>,
    cache: Cache,
    frame_sizes: FxHashMap<u64, Option<RangeInclusive<u64>>>,
}

impl Tables {
    pub(super) fn read(file: impl Read + Seek) -> Option<Self> {
        let file = ReadCache::new(file);
        let elf = ElfFile64::<Endianness, _>::parse(&file).ok()?;
        let section = elf.section_by_name(".eh_frame");
        let section = section.filter(|section| section.size() <= MAX_SECTION_BYTES)?;
        let eh_frame: Arc<[u8]> = section.data().ok()?.into();
        let bases = BaseAddresses::default().set_eh_frame(section.address());
        let functions = functions(&parse(&eh_frame), &bases)?;

        let sections = ExplicitModuleSectionInfo {
            eh_frame_svma: Some(section.address()..section.address().checked_add(section.size())?),
            eh_frame: Some(Arc::clone(&eh_frame)),
            ..Default::default()
        };
        let mut unwinder = Framehop::new();
        unwinder.add_module(Module::new(String::new(), 0..u32::MAX.into(), 0, sections));
        Some(Self {
            eh_frame,
            bases,
            functions,
            unwinder,
            cache: Cache::new(),
            frame_sizes: FxHashMap::default(),
        })
    }

    fn entry_at(&self, address: u64) -> Option<&(Range<u64>, usize)> {
        let after = self.functions.partition_point(|(range, _)| range.start <= address);
        self.functions[..after].last().filter(|(range, _)| range.contains(&address))
    }

    pub fn function_at(&self, address: u64) -> Option<Range<u64>> {
        self.entry_at(address).map(|(range, _)| range.clone())
    }

    /// Remembers the size of the frame at `address`, or that it has no fixed size. `work_out` returns
    /// `None` if it could not even try.
    pub fn frame_size(
        &mut self,
        address: u64,
        work_out: impl FnOnce() -> Option<Option<RangeInclusive<u64>>>,
    ) -> Option<RangeInclusive<u64>> {
        if let Some(size) = self.frame_sizes.get(&address) {
            return size.clone();
        }
        if self.frame_sizes.len() == MAX_FRAME_SIZES {
            self.frame_sizes.clear();
        }
        self.frame_sizes.entry(address).or_insert(work_out()?).clone()
    }

    pub(super) fn rule(&self, address: u64) -> Rule {
        self.find_rule(address).unwrap_or(Rule::Unknown)
    }

    fn find_rule(&self, address: u64) -> Option<Rule> {
        let (section, bases) = (parse(&self.eh_frame), &self.bases);
        let offset = EhFrameOffset(self.entry_at(address)?.1);
        let entry = section.fde_from_offset(bases, offset, EhFrame::cie_from_offset).ok()?;
        if entry.is_signal_trampoline() {
            return Some(Rule::Signal);
        }
        let mut context = UnwindContext::new();
        let row = entry.unwind_info_for_address(&section, bases, &mut context, address).ok()?;
        let saves_return_address = match row.register(RETURN_ADDRESS) {
            Some(RegisterRule::Undefined) => return Some(Rule::Start),
            Some(RegisterRule::Offset(offset)) if offset == -8 || IS_ARM && offset < 0 => true,
            None | Some(RegisterRule::SameValue) if IS_ARM => false,
            _ => return None,
        };
        let fp_slot = match row.register(FP) {
            None | Some(RegisterRule::SameValue) => None,
            Some(RegisterRule::Offset(offset)) if offset < 0 => Some(offset),
            _ => return None,
        };
        // Code that switches stacks, such as `longjmp`, has a rule for the stack pointer itself.
        if row.register(SP).is_some() {
            return None;
        }
        let (base, offset) = match *row.cfa() {
            CfaRule::RegisterAndOffset { register: SP, offset } => (Base::Sp, offset),
            CfaRule::RegisterAndOffset { register: FP, offset } => (Base::Fp, offset),
            CfaRule::Expression(rule) if rule.get(&section).ok()?.0.slice() == PLT_RULE => {
                (Base::Sp, if address % 16 >= 11 { 16 } else { 8 })
            }
            CfaRule::Expression(rule) if !IS_ARM => {
                let mut steps = rule.get(&section).ok()?.operations(entry.cie().encoding());
                return match [(); 4].map(|()| steps.next()) {
                    [
                        Ok(Some(Operation::RegisterOffset { register: SP, offset: slot, .. })),
                        Ok(Some(Operation::Deref { size: 8, space: false, .. })),
                        Ok(Some(Operation::PlusConstant { value: offset })),
                        Ok(None),
                    ] => Some(Rule::Stored(Stored { slot, offset, fp_slot })),
                    _ => None,
                };
            }
            _ => return None,
        };
        Some(Rule::Call { base, offset: offset.try_into().ok()?, saves_return_address })
    }

    /// Turns `[ip, sp, fp, lr]` at `address` into the caller's `[ip, sp, fp]`.
    pub fn step(
        &mut self,
        address: u64,
        is_innermost: bool,
        [ip, sp, fp, lr]: [u64; 4],
        mut read: impl FnMut(u64) -> Option<u64>,
    ) -> Option<[u64; 3]> {
        let address = match is_innermost {
            true => FrameAddress::from_instruction_pointer(address),
            false => FrameAddress::from_return_address(address + 1)?,
        };
        let mut read = |address| read(address).ok_or(());
        #[cfg(target_arch = "aarch64")]
        let (mut registers, _) = {
            use framehop::aarch64::{PtrAuthMask, UnwindRegsAarch64};
            let mask = PtrAuthMask::from_max_known_address((1 << 48) - 1);
            (UnwindRegsAarch64::new_with_ptr_auth_mask(mask, lr, sp, fp), ip)
        };
        #[cfg(not(target_arch = "aarch64"))]
        let (mut registers, _) = (framehop::x86_64::UnwindRegsX86_64::new(ip, sp, fp), lr);

        let caller =
            self.unwinder.unwind_frame(address, &mut registers, &mut self.cache, &mut read);
        #[cfg(target_arch = "aarch64")]
        let (fp, caller) = (registers.fp(), caller.map(|caller| caller.and(Some(registers.lr()))));
        #[cfg(not(target_arch = "aarch64"))]
        let fp = registers.bp();
        Some([caller.ok()??, registers.sp(), fp])
    }
}

type Section<'a> = EhFrame<EndianSlice<'a, LittleEndian>>;

fn parse(eh_frame: &[u8]) -> Section<'_> {
    let mut section = EhFrame::new(eh_frame, LittleEndian);
    section.set_address_size(8);
    section
}

/// `None` unless every entry is sound, since framehop would otherwise drop them all.
fn functions(section: &Section, bases: &BaseAddresses) -> Option<Vec<(Range<u64>, usize)>> {
    let (mut entries, mut functions) = (section.entries(bases), Vec::new());
    while let Some(entry) = entries.next().ok()? {
        if let CieOrFde::Fde(entry) = entry {
            let entry = entry.parse(EhFrame::cie_from_offset).ok()?;
            u32::try_from(entry.end_address()).ok()?;
            functions.push((entry.initial_address()..entry.end_address(), entry.offset()));
        }
    }
    functions.sort_by_key(|(range, _)| (range.start, range.end));
    Some(functions)
}
