//! What a recorder is made with, and how the environment sets it.

use std::ffi::CStr;

use super::start_error::StartError;
use crate::format::file::MAX_RINGS;
use crate::sys;
use crate::text::size::parse_size;

const MIN_RING_BYTES: u64 = 64 << 10;
const MAX_RING_BYTES: u64 = 1 << 30;
/// Enough for the header, a small catalog and one ring.
const MIN_MAX_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Settings<'a> {
    /// `None` for the default folder.
    pub(crate) folder: Option<&'a [u8]>,
    pub(crate) preserve: bool,
    pub(crate) ring_bytes: u64,
    pub(crate) max_threads: u64,
    pub(crate) max_bytes: Option<u64>,
    pub(crate) filter: &'a str,
}

/// A number that both `Config` and the environment can set.
struct NumericSetting {
    setting: &'static str,
    variable: &'static CStr,
    parse: fn(&str) -> Option<u64>,
    allowed: std::ops::RangeInclusive<u64>,
    expected: &'static str,
}

const RING_SIZE: NumericSetting = NumericSetting {
    setting: "ring_size",
    variable: c"RUNTIME_EVENTS_RING_SIZE",
    parse: parse_size,
    allowed: 1..=MAX_RING_BYTES,
    expected: "a size such as 65536, 64K or 8 MiB, at most 1 GiB",
};
const MAX_THREADS: NumericSetting = NumericSetting {
    setting: "max_threads",
    variable: c"RUNTIME_EVENTS_MAX_THREADS",
    parse: |text| text.parse().ok(),
    allowed: 1..=MAX_RINGS as u64,
    expected: "a number from 1 to 4096",
};
const MAX_BYTES: NumericSetting = NumericSetting {
    setting: "max_bytes",
    variable: c"RUNTIME_EVENTS_MAX_BYTES",
    parse: parse_size,
    allowed: MIN_MAX_BYTES..=u64::MAX,
    expected: "a size such as 16M or 1 GiB, at least 256 KiB",
};

impl NumericSetting {
    fn resolve(&self, configured: Option<u64>) -> Result<Option<u64>, StartError<'static>> {
        let Self { setting, variable: name, expected, .. } = *self;
        if let Some(value) = configured.filter(|value| !self.allowed.contains(value)) {
            return Err(StartError::BadConfig { setting, value, expected });
        }
        let Some(value) = unless_blank(name) else { return Ok(configured) };
        let number = std::str::from_utf8(value).ok().and_then(|text| (self.parse)(text.trim()));
        let number = number.filter(|number| self.allowed.contains(number));
        number.map(Some).ok_or(StartError::BadVariable { name, value, expected })
    }
}

impl<'a> Settings<'a> {
    pub(crate) const DEFAULT: Self = Self {
        folder: None,
        preserve: false,
        ring_bytes: 512 << 10,
        max_threads: 1024,
        max_bytes: None,
        filter: "",
    };

    /// These settings, checked, with the environment's in their place. The environment wins so that
    /// an operator, or `rte`, can record a program differently without rebuilding it.
    pub(crate) fn with_environment(self) -> Result<Self, StartError<'a>> {
        // OCaml's tools look in the working folder unless they have set another.
        let by_ocaml_alone = flag(c"RUNTIME_EVENTS_START").is_none() && is_start_requested();
        let folder =
            unless_blank(c"RUNTIME_EVENTS_DIR").or(unless_blank(c"OCAML_RUNTIME_EVENTS_DIR"));
        let name = c"RUNTIME_EVENTS_FILTER";
        let filter = unless_blank(name).map_or(Ok(self.filter), |value| {
            std::str::from_utf8(value).map_err(|_| StartError::BadVariable {
                name,
                value,
                expected: "globs in UTF-8, such as -*,http.*",
            })
        })?;
        let ring_bytes = RING_SIZE.resolve(Some(self.ring_bytes))?.unwrap_or(self.ring_bytes);
        Ok(Self {
            folder: folder.or(by_ocaml_alone.then_some(b".")).or(self.folder),
            preserve: flag(c"RUNTIME_EVENTS_PRESERVE").unwrap_or(
                self.preserve || sys::variable(c"OCAML_RUNTIME_EVENTS_PRESERVE").is_some(),
            ),
            ring_bytes: ring_bytes.max(MIN_RING_BYTES).next_power_of_two(),
            max_threads: MAX_THREADS.resolve(Some(self.max_threads))?.unwrap_or(self.max_threads),
            max_bytes: MAX_BYTES.resolve(self.max_bytes)?,
            filter,
        })
    }
}

/// Whether the environment asks for a start at the first probe. To OCaml any value means yes.
pub(crate) fn is_start_requested() -> bool {
    flag(c"RUNTIME_EVENTS_START")
        .unwrap_or_else(|| sys::variable(c"OCAML_RUNTIME_EVENTS_START").is_some())
}

fn flag(name: &CStr) -> Option<bool> {
    let value = sys::variable(name)?.trim_ascii();
    Some(
        !["", "0", "false", "off", "no"].iter().any(|no| value.eq_ignore_ascii_case(no.as_bytes())),
    )
}

fn unless_blank(name: &CStr) -> Option<&'static [u8]> {
    sys::variable(name).filter(|value| !value.trim_ascii().is_empty())
}
