//! One binary's symbol table and debug info.
//!
//! The file is read, not mapped, so a rebuild that truncates it does no harm. `addr2line`'s own
//! loader maps it, and also opens other files by name.

use std::borrow::Cow;
use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use addr2line::Context;
use gimli::{Dwarf, EndianArcSlice, LittleEndian, SectionId};
use object::read::elf::ElfFile64;
use object::{
    CompressionFormat, Endianness, Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind,
};
use runtime_events::tools::{Binary, open_without_blocking};

use super::NativeFrame;

const ELF_HEADER_BYTES: u64 = 64;
/// With a section larger than this, names come from the symbol table alone.
const MAX_DEBUG_SECTION_BYTES: u64 = 256 << 20;
const MAX_STRING_TABLE_BYTES: u64 = 1 << 30;

type Parsed<'a> = ElfFile64<'a, Endianness, &'a ReadCache<File>>;
type DebugInfo = Context<EndianArcSlice<LittleEndian>>;

/// Why a file cannot name a process's frames.
pub(super) enum Refusal {
    Unreadable(io::Error),
    NotElf,
    AnotherBuild,
    Stripped,
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreadable(error) if error.kind() == io::ErrorKind::NotFound => {
                out.write_str("is missing")
            }
            Self::Unreadable(error) => write!(out, "cannot be read ({})", error.kind()),
            Self::NotElf => out.write_str("is not a whole ELF file"),
            Self::AnotherBuild => out.write_str("is now another build"),
            Self::Stripped => out.write_str("is stripped"),
        }
    }
}

struct Function {
    start: u64,
    size: u64,
    /// Where its name starts in the string table.
    name: usize,
}

pub(super) struct Elf {
    /// In order of address.
    functions: Vec<Function>,
    strings: Vec<u8>,
    debug_info: Option<DebugInfo>,
}

impl Elf {
    pub(super) fn load(path: &Path, wanted: &Binary) -> Result<Self, Refusal> {
        let file = ReadCache::new(open_regular(path)?);
        let elf = Parsed::parse(&file).map_err(|_| Refusal::NotElf)?;
        if !elf.build_id().ok().flatten().is_some_and(|build_id| wanted.is_build(build_id)) {
            return Err(Refusal::AnotherBuild);
        }
        let mut functions: Vec<_> = elf
            .symbols()
            .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0)
            .map(|symbol| Function {
                start: symbol.address(),
                size: symbol.size(),
                name: symbol.elf_symbol().st_name.get(elf.endian()) as usize,
            })
            .collect();
        if functions.is_empty() {
            return Err(Refusal::Stripped);
        }
        functions.sort_by_key(|function| function.start);
        let strings = elf.section_by_index(elf.elf_symbol_table().string_section()).ok();
        let strings = strings.filter(|strings| strings.size() <= MAX_STRING_TABLE_BYTES);
        let strings = strings.and_then(|strings| strings.data().ok()).ok_or(Refusal::NotElf)?;
        Ok(Self { functions, strings: strings.into(), debug_info: debug_info(&elf) })
    }

    /// The frames for one return address: the inlined functions, then the one that contains them.
    pub(super) fn frames_at(&self, offset: u32) -> Vec<NativeFrame> {
        let unknown = NativeFrame::default;
        // The return address may already belong to the next line, or the next function.
        let Some(call) = u64::from(offset).checked_sub(1) else { return vec![unknown()] };
        // The debug info of code that the linker dropped claims the lowest addresses.
        let Some(function) = self.function_at(call) else { return vec![unknown()] };
        let mut frames = self.debug_frames_at(call).unwrap_or_default();
        // Unlike line tables, the symbol table has the whole path.
        let outermost = frames.pop().unwrap_or_else(unknown);
        frames.push(NativeFrame { function, ..outermost });
        frames
    }

    fn function_at(&self, address: u64) -> Option<String> {
        let after = self.functions.partition_point(|function| function.start <= address);
        let function = self.functions[..after].last()?;
        let name = self.strings.get(function.name..)?.split(|&byte| byte == 0).next()?;
        (address - function.start < function.size).then(|| demangle(String::from_utf8_lossy(name)))
    }

    fn debug_frames_at(&self, address: u64) -> Option<Vec<NativeFrame>> {
        let mut found = self.debug_info.as_ref()?.find_frames(address).skip_all_loads().ok()?;
        let mut frames = Vec::new();
        while let Some(frame) = found.next().ok()? {
            let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
            let location = frame.location.as_ref();
            frames.push(NativeFrame {
                function: name.map_or_else(|| NativeFrame::UNKNOWN.into(), demangle),
                file: location.and_then(|location| location.file).map(String::from),
                line: location.and_then(|location| location.line),
                ..NativeFrame::default()
            });
        }
        Some(frames)
    }
}

fn demangle(name: Cow<'_, str>) -> String {
    addr2line::demangle_auto(name, None).into_owned()
}

/// Merely opening a device can act on it, so the path is checked first. The files of `/proc` count
/// as regular, but have no length.
fn open_regular(path: &Path) -> Result<File, Refusal> {
    let check = |metadata: io::Result<fs::Metadata>| {
        let metadata = metadata.map_err(Refusal::Unreadable)?;
        let is_regular = metadata.is_file() && metadata.len() >= ELF_HEADER_BYTES;
        if is_regular { Ok(()) } else { Err(Refusal::NotElf) }
    };
    check(fs::metadata(path))?;
    let file = open_without_blocking(path, false).map_err(Refusal::Unreadable)?;
    check(file.metadata())?;
    Ok(file)
}

/// `None` if the debug info is compressed, too large or damaged.
fn debug_info(elf: &Parsed<'_>) -> Option<DebugInfo> {
    let read = |id: SectionId| {
        let describes_variables = matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists);
        let Some(section) = elf.section_by_name(id.name()).filter(|_| !describes_variables) else {
            return Some(&[][..]);
        };
        let is_plain = section.compressed_file_range().ok()?.format == CompressionFormat::None;
        (is_plain && section.size() <= MAX_DEBUG_SECTION_BYTES).then(|| section.data().ok())?
    };
    let load = |id| read(id).map(|bytes| EndianArcSlice::new(Arc::from(bytes), LittleEndian));
    Context::from_dwarf(Dwarf::load(|id| load(id).ok_or(())).ok()?).ok()
}
