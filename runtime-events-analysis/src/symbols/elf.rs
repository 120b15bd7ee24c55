//! One binary's symbol table and debug info.
//!
//! The file is read, not mapped, so a rebuild that truncates it does no harm. `addr2line`'s own
//! loader maps it, and also opens other files by name.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use addr2line::Context;
use gimli::{Dwarf, EndianArcSlice, LittleEndian, SectionId};
use object::{CompressionFormat, Object, ObjectSection, ReadCache};
use runtime_events::tools::{Binary, Code, NativeFrame, NativeModule, open_without_blocking};

use super::owner::Owners;
use super::table::{Parsed, Table, demangle};
use crate::native::{OR, short_name};

const ELF_HEADER_BYTES: u64 = 64;
/// With a debug section larger than this, names come from the symbol table alone.
const MAX_SECTION_BYTES: u64 = 256 << 20;
/// How many names of a merged function are given.
const MAX_TWINS: usize = 3;

type DebugInfo = Context<EndianArcSlice<LittleEndian>>;
/// A file and a line.
type Source = (Option<String>, Option<u32>);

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

/// Names the addresses of one executable or shared library.
pub struct Elf {
    module: Arc<NativeModule>,
    table: Table,
    debug_info: Option<DebugInfo>,
    owners: Owners,
}

impl Elf {
    pub(super) fn load(path: &Path, wanted: &Binary) -> Result<Self, Refusal> {
        let file = ReadCache::new(open_regular(path)?);
        let elf = Parsed::parse(&file).map_err(|_| Refusal::NotElf)?;
        let build_id = elf.build_id().ok().flatten().filter(|build_id| wanted.is_build(build_id));
        let build_id = build_id.ok_or(Refusal::AnotherBuild)?.into();
        let module = NativeModule { path: wanted.path.to_string_lossy().into(), build_id };
        let table = Table::full(&elf).ok_or(Refusal::Stripped)?;
        Ok(Self::new(&elf, Arc::new(module), table, debug_info(&elf)))
    }

    /// Reads `module` from `file`. What was stripped from it comes from the first of `debug_files`
    /// that has the same build id. `None` if `file` is not a whole ELF file of that build.
    pub fn read(
        file: impl Read + Seek,
        module: Arc<NativeModule>,
        debug_files: &[PathBuf],
    ) -> Option<Self> {
        let file = ReadCache::new(file);
        let elf = parse_build(&file, &module)?;
        let (mut table, mut lines) = (Table::full(&elf), debug_info(&elf));
        if !module.build_id.is_empty() && (table.is_none() || lines.is_none()) {
            let separate = debug_files.iter().find_map(|path| {
                let file = ReadCache::new(open_regular(path).ok()?);
                let elf = parse_build(&file, &module)?;
                Some((Table::full(&elf)?, debug_info(&elf)))
            });
            if let Some(separate) = separate {
                (table, lines) = (table.or(Some(separate.0)), lines.or(separate.1));
            }
        }
        let table = table.unwrap_or_else(|| Table::exported(&elf));
        Some(Self::new(&elf, module, table, lines))
    }

    fn new<R: Read + Seek>(
        elf: &Parsed<'_, R>,
        module: Arc<NativeModule>,
        table: Table,
        debug_info: Option<DebugInfo>,
    ) -> Self {
        let constants = elf.section_by_name(".rodata");
        let constants = constants.filter(|section| section.size() <= MAX_SECTION_BYTES);
        let constants = constants.and_then(|section| section.data().ok()).unwrap_or_default();
        let has_loader = elf.section_by_name(".interp").is_some();
        let owners = Owners::new(&module.path, has_loader, table.function_symbols(), constants);
        Self { module, table, debug_info, owners }
    }

    /// Whether only the functions that it exports have names.
    pub fn is_stripped(&self) -> bool {
        !self.table.is_full
    }

    /// The frames for one return address.
    pub(super) fn frames_at(&self, offset: u32) -> Vec<NativeFrame> {
        // The return address may already belong to the next line, or the next function.
        match u64::from(offset).checked_sub(1) {
            Some(call) => self.frames_of(call),
            None => vec![NativeFrame::default()],
        }
    }

    /// The frames for one instruction: the inlined functions, then the one that contains them.
    pub fn frames_of(&self, address: u64) -> Vec<NativeFrame> {
        // The debug info of code that the linker dropped claims the lowest addresses.
        let Some(symbol) = self.table.function_at(address) else {
            return vec![self.frame(address, None, Source::default())];
        };
        let mut inlined = self.debug_frames_at(address).unwrap_or_default();
        // Unlike line tables, the symbol table has the whole path.
        let (_, source) = inlined.pop().unwrap_or_default();
        let inlined = inlined.into_iter().map(|(symbol, source)| NativeFrame {
            is_inlined: true,
            ..self.frame(address, symbol.as_deref(), source)
        });
        inlined.chain([self.with_aliases(self.frame(address, Some(&symbol), source))]).collect()
    }

    /// Gives a function all the names that its code has, since any of them may have been called.
    fn with_aliases(&self, frame: NativeFrame) -> NativeFrame {
        let (address, aliases) = (frame.address, self.table.aliases_at(frame.address));
        let aliases = aliases.map(|alias| self.frame(address, Some(&alias), Source::default()));
        let mut twins = Vec::from_iter([frame].into_iter().chain(aliases));
        let mut names = BTreeSet::new();
        twins.retain(|twin| names.insert(short_name(twin)));
        if twins.len() == 1 {
            return twins.remove(0);
        }
        twins.sort_by_key(|twin| twin.code != Code::Own);
        let mut names =
            Vec::from_iter(twins.iter().take(MAX_TWINS).map(|twin| twin.function.clone()));
        names.extend((twins.len() > MAX_TWINS).then(|| "others".into()));
        // The debug info describes only one of them.
        NativeFrame { function: names.join(OR), file: None, line: None, ..twins.remove(0) }
    }

    /// The name of the static that has a byte at `address`.
    pub fn static_at(&self, address: u64) -> Option<String> {
        self.table.static_at(address).map(|symbol| demangle(&symbol))
    }

    fn frame(&self, address: u64, symbol: Option<&str>, (file, line): Source) -> NativeFrame {
        let function = symbol.map_or_else(|| NativeFrame::UNKNOWN.into(), demangle);
        let code = match symbol {
            Some(symbol) => self.owners.of(symbol, &function, file.as_deref()),
            None => self.owners.of_unnamed(),
        };
        let module = Arc::clone(&self.module);
        NativeFrame { function, file, line, module, address, code, is_inlined: false }
    }

    fn debug_frames_at(&self, address: u64) -> Option<Vec<(Option<String>, Source)>> {
        let mut found = self.debug_info.as_ref()?.find_frames(address).skip_all_loads().ok()?;
        let mut frames = Vec::new();
        while let Some(frame) = found.next().ok()? {
            let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
            let location = frame.location.as_ref();
            let file = location.and_then(|location| location.file).map(String::from);
            let line = location.and_then(|location| location.line);
            frames.push((name.map(String::from), (file, line)));
        }
        Some(frames)
    }
}

impl fmt::Debug for Elf {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Elf").field("module", &self.module).finish_non_exhaustive()
    }
}

fn parse_build<'a, R: Read + Seek>(
    file: &'a ReadCache<R>,
    module: &NativeModule,
) -> Option<Parsed<'a, R>> {
    let elf = Parsed::parse(file).ok()?;
    (elf.build_id().ok()?.unwrap_or_default() == module.build_id).then_some(elf)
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

/// `None` if the debug info is missing, compressed, too large or damaged.
fn debug_info<R: Read + Seek>(elf: &Parsed<'_, R>) -> Option<DebugInfo> {
    elf.section_by_name(SectionId::DebugInfo.name())?;
    let read = |id: SectionId| {
        let describes_variables = matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists);
        let Some(section) = elf.section_by_name(id.name()).filter(|_| !describes_variables) else {
            return Some(&[][..]);
        };
        let is_plain = section.compressed_file_range().ok()?.format == CompressionFormat::None;
        (is_plain && section.size() <= MAX_SECTION_BYTES).then(|| section.data().ok())?
    };
    let load = |id| read(id).map(|bytes| EndianArcSlice::new(Arc::from(bytes), LittleEndian));
    Context::from_dwarf(Dwarf::load(|id| load(id).ok_or(())).ok()?).ok()
}
