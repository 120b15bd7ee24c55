//! A binary's functions and statics, by address.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::io::{Read, Seek};

use object::read::elf::{ElfFile64, ElfSymbolIterator64};
use object::{
    Endianness, Object, ObjectSection, ObjectSymbol, ReadCache, SectionIndex, SymbolKind,
};

const MAX_STRING_TABLE_BYTES: u64 = 1 << 30;
const MAX_NAME_BYTES: usize = 1024;
const MAX_ALIASES: usize = 256;

pub(super) type Parsed<'a, R> = ElfFile64<'a, Endianness, &'a ReadCache<R>>;

struct Symbol {
    start: u64,
    size: u64,
    /// Where its name starts in the string table.
    name: usize,
}

#[derive(Default)]
pub(super) struct Table {
    /// In order of address, as is `statics`.
    functions: Vec<Symbol>,
    statics: Vec<Symbol>,
    strings: Vec<u8>,
    pub(super) is_full: bool,
}

impl Table {
    /// `None` if the file is stripped.
    pub(super) fn full<R: Read + Seek>(elf: &Parsed<'_, R>) -> Option<Self> {
        let table = Self::read(elf, elf.symbols(), elf.elf_symbol_table().string_section())?;
        (!table.functions.is_empty()).then_some(Self { is_full: true, ..table })
    }

    /// The symbols that the loader needs, which stripping leaves.
    pub(super) fn exported<R: Read + Seek>(elf: &Parsed<'_, R>) -> Self {
        let strings = elf.elf_dynamic_symbol_table().string_section();
        Self::read(elf, elf.dynamic_symbols(), strings).unwrap_or_default()
    }

    fn read<'a, R: Read + Seek>(
        elf: &Parsed<'a, R>,
        symbols: ElfSymbolIterator64<'a, '_, Endianness, &'a ReadCache<R>>,
        strings: SectionIndex,
    ) -> Option<Self> {
        let strings = elf.section_by_index(strings).ok()?;
        let strings = (strings.size() <= MAX_STRING_TABLE_BYTES).then(|| strings.data().ok())??;
        let (mut functions, mut statics) = (Vec::new(), Vec::new());
        for symbol in symbols.filter(|symbol| symbol.size() > 0 && !symbol.is_undefined()) {
            let list = match symbol.kind() {
                SymbolKind::Text => &mut functions,
                SymbolKind::Data => &mut statics,
                _ => continue,
            };
            let name = symbol.elf_symbol().st_name.get(elf.endian()) as usize;
            // Of the aliases `__GI___libc_read`, `__read` and `read`, the plainest is sorted last.
            let text = strings.get(name..).unwrap_or_default();
            let underscores = text.iter().take(3).take_while(|&&byte| byte == b'_').count();
            let order = (symbol.address(), Reverse(underscores), symbol.is_global());
            list.push((order, Symbol { start: symbol.address(), size: symbol.size(), name }));
        }
        let [functions, statics] = [functions, statics].map(|mut list| {
            list.sort_by_key(|(order, _)| *order);
            list.into_iter().map(|(_, symbol)| symbol).collect()
        });
        Some(Self { functions, statics, strings: strings.into(), is_full: false })
    }

    pub(super) fn function_at(&self, address: u64) -> Option<Cow<'_, str>> {
        self.symbol_at(&self.functions, address)
    }

    /// The other Rust symbols of the function at `address`. The compiler merges identical functions.
    pub(super) fn aliases_at(&self, address: u64) -> impl Iterator<Item = Cow<'_, str>> {
        let after = self.functions.partition_point(|symbol| symbol.start <= address);
        let mut earlier = self.functions[..after].iter().rev();
        let start = earlier.next().map(|last| last.start);
        let aliases = earlier.take_while(move |symbol| Some(symbol.start) == start);
        let names = aliases.take(MAX_ALIASES).filter_map(|symbol| self.name(symbol));
        let names = names.filter(|name| name.starts_with(b"_ZN") || name.starts_with(b"_R"));
        names.map(String::from_utf8_lossy)
    }

    pub(super) fn static_at(&self, address: u64) -> Option<Cow<'_, str>> {
        self.symbol_at(&self.statics, address)
    }

    pub(super) fn function_symbols(&self) -> impl Iterator<Item = &[u8]> {
        self.functions.iter().filter_map(|function| self.name(function))
    }

    fn symbol_at(&self, symbols: &[Symbol], address: u64) -> Option<Cow<'_, str>> {
        let after = symbols.partition_point(|symbol| symbol.start <= address);
        let symbol = symbols[..after].last().filter(|last| address - last.start < last.size)?;
        self.name(symbol).filter(|name| !name.is_empty()).map(String::from_utf8_lossy)
    }

    fn name(&self, symbol: &Symbol) -> Option<&[u8]> {
        let rest = self.strings.get(symbol.name..)?;
        let rest = &rest[..rest.len().min(16 * MAX_NAME_BYTES)];
        Some(&rest[..memchr::memchr(0, rest).unwrap_or(rest.len())])
    }
}

/// The name as in the source: without a hash, a version, or the suffix of a compiler's copy.
pub(super) fn demangle(symbol: &str) -> String {
    const SUFFIXES: [&str; 7] =
        ["@", ".llvm.", ".cold", ".constprop.", ".isra.", ".part.", ".lto_priv."];
    // An older Rust symbol has `..` for `::`, and ends with `E`.
    let is_suffix = |start: &usize| *start > 0 && !symbol[..*start].ends_with('.');
    let starts = SUFFIXES.iter().filter_map(|suffix| symbol.rfind(suffix).filter(is_suffix));
    let symbol = symbol[..starts.min().unwrap_or(symbol.len())].trim_end_matches('@');
    let symbol = match symbol.rsplit_once('.') {
        Some((name, copy)) if !name.is_empty() && copy.parse::<u64>().is_ok() => name,
        _ => symbol,
    };
    let is_mangled = symbol.starts_with("_Z") || symbol.starts_with("_R");
    let mut name = match is_mangled {
        true => addr2line::demangle_auto(symbol.into(), None).into_owned(),
        false => symbol.into(),
    };
    if name.len() > MAX_NAME_BYTES {
        let end = (0..=MAX_NAME_BYTES - '…'.len_utf8()).rfind(|&end| name.is_char_boundary(end));
        name.truncate(end.unwrap_or_default());
        name.push('…');
        name.shrink_to_fit();
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_hashes_versions_and_suffixes() {
        for (symbol, name) in [
            ("_ZN3app4burn17h0123456789abcdefE.llvm.1234567890", "app::burn"),
            ("_ZN3app4burn17h0123456789abcdefE.71", "app::burn"),
            ("_RNvCs1234_3app4burn.llvm.99", "app::burn"),
            (
                "_ZN39_$LT$app..cold..A$u20$as$u20$app..B$GT$1f17h0123456789abcdefE",
                "<app::cold::A as app::B>::f",
            ),
            ("_ZN7rocksdb2DB3GetEi", "rocksdb::DB::Get(int)"),
            ("pthread_cond_wait@@GLIBC_2.3.2", "pthread_cond_wait"),
            ("parse.isra.0.cold", "parse"),
            ("f", "f"),
        ] {
            assert_eq!(demangle(symbol), name);
        }
    }

    #[test]
    fn a_long_name_is_cut_between_characters() {
        let name = demangle(&"é".repeat(4000));
        assert!(name.len() <= MAX_NAME_BYTES && name.ends_with("é…"), "{name}");
    }
}
