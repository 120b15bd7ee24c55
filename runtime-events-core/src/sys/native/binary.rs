//! Finds the binary that holds this library, from its own ELF header. Asking the loader instead
//! would take a lock, which a forked child may have inherited in the locked state.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::slice;

use libc::{Elf64_Ehdr, Elf64_Phdr, PF_X, PT_LOAD, PT_NOTE};

use super::OwnBinary;

const NT_GNU_BUILD_ID: usize = 3;
/// Lines of `/proc/self/maps` that are longer than this are skipped.
const MAX_LINE_BYTES: usize = 1024;

unsafe extern "C" {
    /// The linker defines this in each binary, and does not export it.
    safe static __ehdr_start: Elf64_Ehdr;
}

/// This binary's segments, as the loader mapped them.
pub(super) struct Segments {
    headers: &'static [Elf64_Phdr],
    pub(super) load_address: u64,
}

impl Segments {
    pub(super) fn own() -> Self {
        let start = (&raw const __ehdr_start).expose_provenance();
        let table = std::ptr::with_exposed_provenance(start + __ehdr_start.e_phoff as usize);
        // SAFETY: the linker defines `__ehdr_start` only if a segment maps the ELF header, and it
        // puts the program headers in that segment too. They never change.
        let headers: &[Elf64_Phdr] =
            unsafe { slice::from_raw_parts(table, __ehdr_start.e_phnum.into()) };
        let first = headers.iter().find(|header| header.p_type == PT_LOAD && header.p_offset == 0);
        let load_address = (start as u64).wrapping_sub(first.map_or(0, |header| header.p_vaddr));
        Self { headers, load_address }
    }

    fn loaded(&self) -> impl Iterator<Item = &Elf64_Phdr> {
        self.headers.iter().filter(|header| header.p_type == PT_LOAD)
    }

    /// The file's own address for a return address, if that is in this binary's code.
    pub(super) fn code_offset(&self, address: u64) -> Option<u32> {
        let offset = address.checked_sub(self.load_address)?;
        // A call may be a segment's last instruction, so look at the byte before.
        let call = offset.checked_sub(1)?;
        self.loaded().find(|code| code.p_flags & PF_X != 0 && addresses(code).contains(&call))?;
        offset.try_into().ok()
    }

    fn build_id(&self) -> Option<&'static [u8]> {
        self.headers.iter().filter(|header| header.p_type == PT_NOTE).find_map(|notes| {
            let Range { start, end } = addresses(notes);
            self.loaded().map(addresses).find(|load| load.start <= start && end <= load.end)?;
            let start = std::ptr::with_exposed_provenance((self.load_address + start) as usize);
            // SAFETY: the notes are inside a loaded segment, and nothing writes to them.
            let bytes = unsafe { slice::from_raw_parts(start, notes.p_filesz as usize) };
            build_id_in(bytes, notes.p_align.max(4) as usize)
        })
    }
}

fn addresses(segment: &Elf64_Phdr) -> Range<u64> {
    segment.p_vaddr..segment.p_vaddr + segment.p_filesz
}

/// A note is the sizes of its name and its value, its type, then the name and the value, aligned.
fn build_id_in(mut notes: &[u8], align: usize) -> Option<&[u8]> {
    loop {
        let field = |at| Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?) as usize);
        let name = 12..12 + field(0)?;
        let value_start = name.end.next_multiple_of(align);
        let value = value_start..value_start + field(4)?;
        if field(8)? == NT_GNU_BUILD_ID && notes.get(name)? == b"GNU\0" {
            return notes.get(value);
        }
        notes = notes.get(value.end.next_multiple_of(align)..)?;
    }
}

/// Passes this binary's description to `read`, without allocating.
#[inline(never)]
pub(crate) fn describe_own_binary(read: impl FnOnce(OwnBinary<'_>)) {
    let (segments, mut buffer) = (Segments::own(), [0; MAX_LINE_BYTES]);
    let address = (&raw const __ehdr_start).addr() as u64;
    let maps = File::open("/proc/self/maps").ok();
    read(OwnBinary {
        path: maps.and_then(|maps| mapped_path(maps, address, &mut buffer)).unwrap_or_default(),
        build_id: segments.build_id().unwrap_or_default(),
        load_address: segments.load_address,
    });
}

/// If `instruction` is in another binary, passes that file's name to `read`. Does not allocate.
pub(crate) fn describe_other_binary(instruction: u64, read: impl FnOnce(&[u8])) {
    if Segments::own().code_offset(instruction.wrapping_add(1)).is_none() {
        let mut buffer = [0; MAX_LINE_BYTES];
        let path = crate::sys::uncancelled(|| {
            mapped_path(File::open("/proc/self/maps").ok()?, instruction, &mut buffer)
        });
        read(path.and_then(|path| path.rsplit(|&byte| byte == b'/').next()).unwrap_or_default());
    }
}

/// The path of the file that is mapped at `address`. Unlike the name that the loader was given, it
/// is absolute.
fn mapped_path(mut maps: impl Read, address: u64, buffer: &mut [u8]) -> Option<&[u8]> {
    let (mut filled, mut is_too_long) = (0, false);
    loop {
        let Some(end) = buffer[..filled].iter().position(|&byte| byte == b'\n') else {
            if filled == buffer.len() {
                (filled, is_too_long) = (0, true);
            }
            filled += maps.read(&mut buffer[filled..]).ok().filter(|&bytes| bytes > 0)?;
            continue;
        };
        if !is_too_long && mapped_range(&buffer[..end])?.contains(&address) {
            // The path follows the addresses, permissions, offset, device and inode.
            let path = buffer[..end].splitn(6, |&byte| byte == b' ').nth(5)?.trim_ascii_start();
            return Some(path.strip_suffix(b" (deleted)").unwrap_or(path));
        }
        buffer.copy_within(end + 1..filled, 0);
        (filled, is_too_long) = (filled - end - 1, false);
    }
}

fn mapped_range(line: &[u8]) -> Option<Range<u64>> {
    let range = std::str::from_utf8(line.split(|&byte| byte == b' ').next()?).ok()?;
    let (start, end) = range.split_once('-')?;
    Some(u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_found_after_a_line_that_is_too_long() {
        let maps = format!(
            "1000-2000 r--p 00000000 fe:00 7   /{}\n\
             2000-3000 rw-p 00000000 00:00 0 \n\
             3000-4000 r--p 00000000 fe:00 8   /opt/my app (deleted)\n",
            "long".repeat(50)
        );
        let path = |address| mapped_path(maps.as_bytes(), address, &mut [0; 64]).map(Vec::from);
        assert_eq!(path(0x3000).unwrap(), b"/opt/my app");
        assert_eq!((path(0x1000), path(0x4000)), (None, None));
    }
}
