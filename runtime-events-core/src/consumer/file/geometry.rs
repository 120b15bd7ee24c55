//! The locations of a ring file's regions, validated once so that later indexing stays in bounds.

use std::ops::Range;

use crate::format::file::{self, Layout, word};
use crate::format::{WORD_BYTES, catalog, ring};
use crate::{Error, ErrorKind};

/// The number of header words that OCaml defines.
pub(super) const OCAML_HEADER_WORDS: usize = word::NAME_TABLE_OFFSET + 1;

/// Offsets and sizes are in words, unless a field's name says otherwise.
#[derive(Clone, Debug)]
pub(crate) struct Geometry {
    pub(crate) ring_count: usize,
    pub(crate) ring_words: usize,
    pub(crate) ring_header_words: usize,
    pub(crate) ring_headers: usize,
    pub(crate) ring_data: usize,
    /// `None` for OCaml's files.
    pub(crate) catalog: Option<CatalogRegions>,
}

#[derive(Clone, Debug)]
pub(crate) struct CatalogRegions {
    pub(crate) switch_bytes: Range<usize>,
    pub(crate) name_index: usize,
    pub(crate) event_index: usize,
    pub(crate) heap: Range<usize>,
}

impl Geometry {
    /// `header` is the start of the file, up to the size of our header. An error holds only the
    /// cause: the caller prefixes the file's name.
    #[cfg_attr(on_demand, inline)]
    pub(super) fn parse(header: &[u64], file_bytes: u64) -> Result<Self, Error> {
        check_versions(header, file_bytes)?;
        let fields = HeaderFields { header, file_bytes };
        let is_ours = header.get(word::MAGIC) == Some(&file::MAGIC);
        let (min_header, min_ring) =
            if is_ours { (ring::HEADER_WORDS, ring::BLOCK_WORDS) } else { (2, 2) };
        let max_rings = file::MAX_RINGS as u64;
        let ring_count = fields
            .get(word::RING_COUNT, "the number of rings", |n| (1..=max_rings).contains(&n))?;
        let what = "a ring header's size";
        let ring_header_words = fields.words(word::RING_HEADER_BYTES, what)?;
        fields.get(word::RING_HEADER_BYTES, what, |_| ring_header_words >= min_header)?;
        let ring_words = fields.get(word::RING_WORDS, "the words in a ring", |n| {
            n.is_power_of_two() && n >= min_ring as u64
        })?;
        fields.get(word::RING_BYTES, "the bytes in a ring", |n| {
            Some(n) == (ring_words as u64).checked_mul(WORD_BYTES as u64)
        })?;
        let region = |index, what, each: usize| {
            fields.region(index, what, ring_count.saturating_mul(each)).map(|region| region.start)
        };
        let geometry = Self {
            ring_count,
            ring_words,
            ring_header_words,
            ring_headers: region(word::RING_HEADERS_OFFSET, "the ring headers", ring_header_words)?,
            ring_data: region(word::RING_DATA_OFFSET, "the rings", ring_words)?,
            catalog: is_ours.then(|| fields.catalog()).transpose()?,
        };
        if is_ours {
            geometry.check_ours(&fields)?
        } else {
            geometry.check_ocaml(&fields)?
        };
        Ok(geometry)
    }

    /// Unless a checksum vouches for the layout, it must be the one that this library writes. A
    /// file with a catalog of another size and no history is from another writer, whose layout is
    /// not known.
    #[cfg_attr(on_demand, inline)]
    fn check_ours(&self, fields: &HeaderFields<'_>) -> Result<(), Error> {
        let header = fields.header;
        if header[word::CHECKSUM] == file::checksum(|index| header[index])
            || header[word::HEAP_BYTES] != catalog::HEAP_BYTES as u64
                && header[crate::format::history::word::OFFSET] == 0
        {
            return Ok(());
        }
        let expected = Layout::new(self.ring_count, self.ring_words * WORD_BYTES).header_words();
        let differs = expected.into_iter().find(|&(index, value)| header[index] != value);
        differs.map_or(Ok(()), |(index, _)| Err(inconsistent(index)))
    }

    /// OCaml leaves no space between its header, the ring headers, the rings and the name table.
    #[cfg_attr(on_demand, inline)]
    fn check_ocaml(&self, fields: &HeaderFields<'_>) -> Result<(), Error> {
        if self.ring_header_words == ring::HEADER_WORDS {
            // Only our own files have ring headers of this size.
            return Err(inconsistent(word::MAGIC));
        }
        if self.ring_data != self.ring_headers + self.ring_count * self.ring_header_words {
            return Err(inconsistent(word::RING_DATA_OFFSET));
        }
        let end = (self.ring_data + self.ring_count * self.ring_words) * WORD_BYTES;
        let is_valid = |offset| offset == 0 || offset == end as u64;
        fields.get(word::NAME_TABLE_OFFSET, "the offset of the name table", is_valid).map(drop)
    }
}

#[cfg_attr(on_demand, inline)]
fn inconsistent(index: usize) -> Error {
    let message = format!(
        "its header is damaged: the word at offset {} does not agree with the others; \
         copy or record it again",
        index * WORD_BYTES
    );
    Error::new(ErrorKind::Corrupt, message)
}

#[cfg_attr(on_demand, inline)]
fn check_versions(header: &[u64], file_bytes: u64) -> Result<(), Error> {
    let not_a_ring = |found: String| {
        let message = format!(
            "it is neither a ring file nor a recording ({found}); name a `.events` or `.rte` file"
        );
        Err(Error::new(ErrorKind::Corrupt, message))
    };
    let unsupported = |what: &str, found: u64, known: u64| {
        let message = format!(
            "it has {what} {found}, but this reader supports only version {known}; \
             use the release that matches the program, unless its header is damaged"
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    };
    if header.len() < OCAML_HEADER_WORDS {
        return not_a_ring(format!("it ends at offset {file_bytes}, inside the header"));
    }
    match header[word::OCAML_VERSION] {
        file::OCAML_VERSION => {}
        version @ 2..=255 => return unsupported("ring file version", version, file::OCAML_VERSION),
        _ if header.get(word::MAGIC) == Some(&file::MAGIC) => {
            return Err(inconsistent(word::OCAML_VERSION));
        }
        other => return not_a_ring(format!("offset 0 holds {other:#x}, not a version")),
    }
    match (header.get(word::MAGIC), header.get(word::FORMAT_VERSION)) {
        (Some(&file::MAGIC), Some(&version)) if version != file::FORMAT_VERSION => {
            unsupported("format version", version, file::FORMAT_VERSION)
        }
        _ => Ok(()),
    }
}

struct HeaderFields<'a> {
    header: &'a [u64],
    file_bytes: u64,
}

impl HeaderFields<'_> {
    fn get(&self, index: usize, what: &str, valid: impl Fn(u64) -> bool) -> Result<usize, Error> {
        let value = *self.header.get(index).ok_or_else(|| self.cut_short("the header"))?;
        usize::try_from(value).ok().filter(|_| valid(value)).ok_or_else(|| {
            let offset = index * WORD_BYTES;
            let message = format!(
                "its header is damaged at offset {offset}, where {value} cannot be {what}; \
                 copy or record it again"
            );
            Error::new(ErrorKind::Corrupt, message)
        })
    }

    /// Reads a field that counts bytes, and converts it to words.
    #[cfg_attr(on_demand, inline)]
    fn words(&self, index: usize, what: &str) -> Result<usize, Error> {
        Ok(self.get(index, what, |bytes| bytes != 0 && bytes % WORD_BYTES as u64 == 0)?
            / WORD_BYTES)
    }

    #[cfg_attr(on_demand, inline)]
    fn region(&self, index: usize, what: &str, words: usize) -> Result<Range<usize>, Error> {
        let start = self.words(index, &format!("the offset of {what}"))?;
        let end = start.saturating_add(words);
        let fits = end as u64 <= self.file_bytes / WORD_BYTES as u64;
        if fits { Ok(start..end) } else { Err(self.cut_short(what)) }
    }

    #[cfg_attr(on_demand, inline)]
    fn cut_short(&self, what: &str) -> Error {
        let message = format!(
            "it ends at offset {}, before the end of {what}, so it is cut short or damaged; \
             copy or record it again",
            self.file_bytes
        );
        Error::new(ErrorKind::Corrupt, message)
    }

    #[cfg_attr(on_demand, inline)]
    fn catalog(&self) -> Result<CatalogRegions, Error> {
        if self.header.len() < file::HEADER_BYTES / WORD_BYTES {
            return Err(self.cut_short("the header"));
        }
        self.get(word::BLOCK_WORDS, "the words in a block", |n| n == ring::BLOCK_WORDS as u64)?;
        let heap_words = self.words(word::HEAP_BYTES, "the size of the catalog")?;
        let index = |at, what| self.region(at, what, catalog::MAX_ENTRIES);
        let switches =
            self.region(word::SWITCHES_OFFSET, "the switches", catalog::MAX_ENTRIES / WORD_BYTES)?;
        Ok(CatalogRegions {
            switch_bytes: switches.start * WORD_BYTES..switches.end * WORD_BYTES,
            name_index: index(word::NAME_INDEX_OFFSET, "the name index")?.start,
            event_index: index(word::EVENT_INDEX_OFFSET, "the event index")?.start,
            heap: self.region(word::HEAP_OFFSET, "the catalog", heap_words)?,
        })
    }
}
