//! What an ELF file's program headers say: where its code goes in memory, and which build it is.

use std::io::{Read, Seek};
use std::ops::Range;

use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian, ReadCache};

pub const HEADER_BYTES: usize = 20;
const MAX_NOTE_BYTES: u64 = 1024;

pub(super) struct Layout {
    /// Each executable segment's range in the file, and its address.
    code: Vec<(Range<u64>, u64)>,
    /// The addresses that the process can write to.
    pub(super) data: Vec<Range<u64>>,
    pub(super) build_id: Vec<u8>,
    /// The address and the bytes of the segment that has the build id.
    pub(super) notes: Option<(u64, Vec<u8>)>,
}

/// Whether this is the start of a binary that we can unwind.
pub fn is_native(header: &[u8; HEADER_BYTES]) -> bool {
    let machine = match std::env::consts::ARCH {
        "x86_64" => 62_u16,
        "aarch64" => 183,
        _ => return false,
    };
    // 64-bit, and little-endian.
    header.starts_with(b"\x7fELF\x02\x01") && header[18..] == machine.to_le_bytes()
}

impl Layout {
    pub(super) fn read(mut file: impl Read + Seek) -> Option<Self> {
        let mut start = [0; HEADER_BYTES];
        file.read_exact(&mut start).ok().filter(|()| is_native(&start))?;
        let (file, endian) = (&ReadCache::new(file), LittleEndian);
        let header = FileHeader64::<LittleEndian>::parse(file).ok()?;
        let mut layout =
            Self { code: Vec::new(), data: Vec::new(), build_id: Vec::new(), notes: None };
        for segment in header.program_headers(endian, file).ok()? {
            let (address, (offset, size)) = (segment.p_vaddr(endian), segment.file_range(endian));
            if segment.p_type(endian) == elf::PT_LOAD {
                if segment.p_flags(endian).contains(elf::PF_X) {
                    layout.code.push((offset..offset.checked_add(size)?, address));
                } else if segment.p_flags(endian).contains(elf::PF_W) {
                    layout.data.push(address..address.checked_add(segment.p_memsz(endian))?);
                }
            } else if let Ok(Some(notes)) = segment.notes(endian, file) {
                let mut notes = notes.map_while(Result::ok);
                let build_id = notes.find(|note| {
                    note.name() == elf::ELF_NOTE_GNU && note.n_type(endian) == elf::NT_GNU_BUILD_ID
                });
                if let Some(build_id) = build_id {
                    layout.build_id = build_id.desc().into();
                    let bytes = segment.data(endian, file).ok().filter(|_| size <= MAX_NOTE_BYTES);
                    layout.notes = bytes.map(|bytes| (address, bytes.into()));
                }
            }
        }
        Some(layout)
    }

    /// Where in the file the code at `address` is.
    pub(super) fn offset_of(&self, address: u64) -> Option<u64> {
        self.code.iter().find_map(|(range, start)| {
            range.start.checked_add(address.checked_sub(*start)?).filter(|at| range.contains(at))
        })
    }

    /// What addresses are shifted by, if `mapping` holds the file from `offset` on.
    pub(super) fn bias(&self, mapping: Range<u64>, offset: u64) -> Option<u64> {
        let end = offset.checked_add(mapping.end - mapping.start)?;
        let (range, address) =
            self.code.iter().find(|(range, _)| range.start < end && offset < range.end)?;
        Some(mapping.start.wrapping_sub(offset).wrapping_add(range.start).wrapping_sub(*address))
    }
}
