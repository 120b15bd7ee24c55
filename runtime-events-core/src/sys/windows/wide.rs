//! UTF-16 text for system calls, converted without allocating.

use std::fmt::{self, Write};
use std::io;

use windows_sys::Win32::Foundation::ERROR_FILENAME_EXCED_RANGE;

/// The longest path or message, in UTF-16 units.
pub(super) const MAX_UNITS: usize = 1024;

/// Text that is always followed by a NUL.
pub(super) struct WideText {
    units: [u16; MAX_UNITS + 1],
    len: usize,
}

impl WideText {
    pub(super) fn new(text: impl fmt::Display) -> io::Result<Self> {
        let mut wide = Self { units: [0; MAX_UNITS + 1], len: 0 };
        write!(wide, "{text}").map(|()| wide).map_err(|_| too_long())
    }

    /// The text that `fill` writes to a buffer of the given size. It returns the text's length, or 0
    /// for a failure. A length that leaves no room for a NUL means that the text did not fit.
    pub(super) fn filled_by(fill: impl FnOnce(*mut u16, u32) -> u32) -> io::Result<Self> {
        let mut units = [0; MAX_UNITS + 1];
        match fill(units.as_mut_ptr(), MAX_UNITS as u32) as usize {
            0 => Err(io::Error::last_os_error()),
            MAX_UNITS.. => Err(too_long()),
            len => Ok(Self { units, len }),
        }
    }

    pub(super) fn as_ptr(&self) -> *const u16 {
        self.units.as_ptr()
    }

    pub(super) fn units(&self) -> &[u16] {
        &self.units[..self.len]
    }
}

impl Write for WideText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for unit in text.encode_utf16() {
            *self.units[..MAX_UNITS].get_mut(self.len).ok_or(fmt::Error)? = unit;
            self.len += 1;
        }
        Ok(())
    }
}

impl fmt::Display for WideText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Narrow(self.units()).fmt(f)
    }
}

/// Displays UTF-16 units, up to the first NUL.
pub(super) struct Narrow<'a>(pub(super) &'a [u16]);

impl Narrow<'_> {
    pub(super) fn chars(&self) -> impl Iterator<Item = char> {
        let units = self.0.iter().copied().take_while(|&unit| unit != 0);
        char::decode_utf16(units).map(|decoded| decoded.unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    /// Writes the text as UTF-8, as far as it fits in `buffer`. Three bytes for each unit suffice.
    pub(super) fn encode<'b>(&self, buffer: &'b mut [u8]) -> &'b [u8] {
        let mut len = 0;
        for character in self.chars() {
            let Some(room) = buffer.get_mut(len..len + character.len_utf8()) else { break };
            len += character.encode_utf8(room).len();
        }
        &buffer[..len]
    }
}

impl fmt::Display for Narrow<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.chars().try_for_each(|character| f.write_char(character))
    }
}

fn too_long() -> io::Error {
    io::Error::from_raw_os_error(ERROR_FILENAME_EXCED_RANGE as i32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_survives_the_round_trip_and_is_cut_between_characters() {
        let wide = WideText::new("aé😀").unwrap();
        assert_eq!((wide.units().len(), wide.to_string().as_str()), (4, "aé😀"));
        assert_eq!(Narrow(wide.units()).encode(&mut [0; 6]), "aé".as_bytes());
    }

    #[test]
    fn text_over_the_limit_is_refused() {
        assert!(WideText::new("x".repeat(MAX_UNITS)).is_ok());
        assert!(WideText::new("x".repeat(MAX_UNITS + 1)).is_err());
    }
}
