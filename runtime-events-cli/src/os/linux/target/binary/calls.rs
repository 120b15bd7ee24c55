//! Reads from a call instruction which function it calls.
//!
//! A function that ends by jumping to another leaves no frame, but the call to it is still just
//! before its caller's return address.

use std::io::{Read, Seek};

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ReadCache, RelocationFlags, elf};

/// The longest call that names its target.
pub(super) const CALL_BYTES: usize = 6;
const MAX_TABLE_BYTES: u64 = 16 << 20;

/// The global offset table, through which Rust calls into other crates. Unlike a function pointer,
/// an entry never changes.
#[derive(Default)]
pub(super) struct OffsetTable {
    address: u64,
    /// Addresses in the file. An entry for another binary's function is of no use.
    entries: Vec<u64>,
}

impl OffsetTable {
    pub(super) fn read(file: impl Read + Seek) -> Option<Self> {
        let file = ReadCache::new(file);
        let binary = ElfFile64::<Endianness, _>::parse(&file).ok()?;
        let section = binary.section_by_name(".got");
        let section = section.filter(|section| section.size() <= MAX_TABLE_BYTES)?;
        let (entries, _) = section.data().ok()?.as_chunks();
        let entries = entries.iter().map(|&entry| u64::from_le_bytes(entry)).collect();
        let mut table = Self { address: section.address(), entries };
        for (address, relocation) in binary.dynamic_relocations().into_iter().flatten() {
            let is_relative =
                relocation.flags() == RelocationFlags::Elf { r_type: elf::R_X86_64_RELATIVE };
            if let Some(index) = table.index(address) {
                table.entries[index] = if is_relative { relocation.addend() as u64 } else { 0 };
            }
        }
        Some(table)
    }

    fn index(&self, address: u64) -> Option<usize> {
        let offset = address.checked_sub(self.address).filter(|offset| offset % 8 == 0)?;
        usize::try_from(offset / 8).ok().filter(|&index| index < self.entries.len())
    }

    /// The target of the call that ends with `code`. The bytes may be those of other instructions, so
    /// trust the result only if a function starts there.
    pub(super) fn callee(&self, code: [u8; CALL_BYTES], return_address: u64) -> Option<u64> {
        let [first, second, operand @ ..] = code;
        let operand = i32::from_le_bytes(operand);
        if cfg!(target_arch = "aarch64") {
            // `bl` has 26 bits of distance, in words, from its own address.
            let distance = i64::from(operand << 6 >> 4) - 4;
            let is_call = operand as u32 >> 26 == 0b10_0101;
            return is_call.then(|| return_address.wrapping_add_signed(distance));
        }
        let named = return_address.wrapping_add_signed(operand.into());
        match (first, second) {
            (_, 0xe8) => Some(named),
            (0xff, 0x15) => Some(self.entries[self.index(named)?]),
            _ => None,
        }
    }
}
