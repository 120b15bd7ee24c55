//! Every offset and bit position of the file formats. `docs/formats/ring-file.md` explains them.

pub(crate) mod catalog;
pub(crate) mod file;
#[allow(missing_docs, reason = "some items are exported, through the hidden module `tools`")]
pub(crate) mod history;
pub(crate) mod lock_slots;
pub(crate) mod ocaml_ids;
pub(crate) mod record;
pub(crate) mod recording;
pub(crate) mod ring;
pub(crate) mod schema;
pub(crate) mod switch;
pub(crate) mod utc_log;

/// The size of a word, which is the unit of every position in a ring.
pub(crate) const WORD_BYTES: usize = 8;

/// The bytes of `words`, in memory order.
#[inline(always)]
pub(crate) fn bytes_of(words: &[u64]) -> &[u8] {
    // SAFETY: the slice covers exactly the bytes of `words` and has the same lifetime, and every
    // byte is a valid `u8`.
    unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), size_of_val(words)) }
}

/// Packs `bytes` into little-endian words, padding the last with zeros.
pub(crate) fn pack_words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.chunks(WORD_BYTES).map(|chunk| {
        let mut word = [0; WORD_BYTES];
        word[..chunk.len()].copy_from_slice(chunk);
        u64::from_le_bytes(word)
    })
}
