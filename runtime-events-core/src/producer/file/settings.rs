//! The recorder's settings, and the environment variables that override them.

use super::start_error::StartError;
use crate::format::file::MAX_RINGS;
use crate::format::history;
use crate::sys;
use crate::text::size::parse_size;
use crate::text::variable::unquoted;

const MIN_RING_BYTES: u64 = 64 << 10;
const MAX_RING_BYTES: u64 = 1 << 30;
const MAX_HISTORY_BYTES: u64 = 1 << 30;
/// Enough for the header, a small catalog and one ring.
const MIN_MAX_BYTES: u64 = 256 << 10;
const START: &str = "RUNTIME_EVENTS_START";
const OCAML_START: &str = "OCAML_RUNTIME_EVENTS_START";
const FILTER: &str = "RUNTIME_EVENTS_FILTER";
const HISTORY_KEY: &str = "RUNTIME_EVENTS_HISTORY_KEY";
/// The file's header has room for a field name of this length.
const MAX_KEY_FIELD_BYTES: usize = 63;

/// An environment variable's value, if it is set.
type Variable<'a> = Option<&'a [u8]>;

#[derive(Clone, Copy)]
pub(crate) struct Settings<'a> {
    /// `None` for the default folder.
    pub(crate) folder: Option<&'a [u8]>,
    pub(crate) preserve: bool,
    pub(crate) ring_bytes: u64,
    pub(crate) max_threads: u64,
    pub(crate) max_bytes: Option<u64>,
    pub(crate) history_bytes: u64,
    /// The field that splits the history's totals, or empty.
    pub(crate) history_key: &'a str,
    pub(crate) filter: &'a str,
    /// Whether `filter` came from the environment.
    pub(crate) is_filter_variable: bool,
}

/// A number that both `Config` and the environment can set.
struct NumericSetting {
    setting: &'static str,
    variable: &'static str,
    parse: fn(&str) -> Option<u64>,
    is_allowed: fn(u64) -> bool,
    expected: &'static str,
}

const RING_SIZE: NumericSetting = NumericSetting {
    setting: "ring_size",
    variable: "RUNTIME_EVENTS_RING_SIZE",
    parse: parse_size,
    is_allowed: |bytes| (1..=MAX_RING_BYTES).contains(&bytes),
    expected: "a size such as 65536, 64K or 8 MiB, at most 1 GiB",
};
const MAX_THREADS: NumericSetting = NumericSetting {
    setting: "max_threads",
    variable: "RUNTIME_EVENTS_MAX_THREADS",
    parse: |text| text.parse().ok(),
    is_allowed: |threads| (1..=MAX_RINGS as u64).contains(&threads),
    expected: "a number from 1 to 4096",
};
const MAX_BYTES: NumericSetting = NumericSetting {
    setting: "max_bytes",
    variable: "RUNTIME_EVENTS_MAX_BYTES",
    parse: parse_size,
    is_allowed: |bytes| bytes >= MIN_MAX_BYTES,
    expected: "a size such as 16M or 1 GiB, at least 256 KiB",
};
const HISTORY_SIZE: NumericSetting = NumericSetting {
    setting: "history_size",
    variable: "RUNTIME_EVENTS_HISTORY_SIZE",
    parse: |text| if is_no(text.as_bytes()) { Some(0) } else { parse_size(text) },
    // A small number is not rounded up, since it was surely meant as megabytes, minutes or "on".
    is_allowed: |bytes| bytes == 0 || (history::MIN_BYTES..=MAX_HISTORY_BYTES).contains(&bytes),
    expected: "a size such as 8M or 40 MiB, from 64 KiB to 1 GiB, or 0 for no history",
};

impl NumericSetting {
    fn resolve<'a>(
        &self,
        configured: Option<u64>,
        variable: Variable<'a>,
    ) -> Result<Option<u64>, StartError<'a>> {
        let Self { setting, variable: name, expected, .. } = *self;
        if let Some(value) = configured.filter(|&value| !(self.is_allowed)(value)) {
            return Err(StartError::BadConfig { setting, value, expected });
        }
        let Some(value) = variable.and_then(unquoted) else { return Ok(configured) };
        let number = std::str::from_utf8(value).ok().and_then(|text| (self.parse)(text.trim()));
        let number = number.filter(|&number| (self.is_allowed)(number));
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
        history_bytes: history::DEFAULT_BYTES,
        history_key: "",
        filter: "",
        is_filter_variable: false,
    };

    /// Applies the environment's overrides, validates the result and passes it to `action`. The
    /// environment wins so that an operator, or `rte`, can change settings without a rebuild.
    pub(crate) fn with_environment<R>(
        self,
        action: impl FnOnce(Result<Settings<'_>, StartError<'_>>) -> R,
    ) -> R {
        let numbers =
            [RING_SIZE, MAX_THREADS, MAX_BYTES, HISTORY_SIZE].map(|number| number.variable);
        let texts = ["RUNTIME_EVENTS_DIR", "OCAML_RUNTIME_EVENTS_DIR", FILTER, HISTORY_KEY];
        sys::with_variables(numbers, |numbers| {
            sys::with_variables(texts, |texts| action(Settings::overridden(self, numbers, texts)))
        })
    }

    fn overridden(
        self,
        [ring_size, max_threads, max_bytes, history_size]: [Variable<'a>; 4],
        [folder, ocaml_folder, filter, history_key]: [Variable<'a>; 4],
    ) -> Result<Self, StartError<'a>> {
        // OCaml's tools look in the working directory unless they have set a folder.
        let is_ocaml_start = flag(START).is_none() && is_set(OCAML_START);
        let folder = folder.and_then(unquoted).or(ocaml_folder.and_then(unquoted));
        // A filter keeps its quotes, since an event's name may have any character.
        let variable = filter.filter(|value| unquoted(value).is_some());
        let filter = variable.map_or(Ok(self.filter), |value| {
            let expected = "globs in UTF-8, such as -*,http.*";
            let error = StartError::BadVariable { name: FILTER, value, expected };
            std::str::from_utf8(value).or(Err(error))
        })?;
        let ring_bytes = RING_SIZE.resolve(Some(self.ring_bytes), ring_size)?;
        let ring_bytes = ring_bytes.unwrap_or(self.ring_bytes).max(MIN_RING_BYTES);
        let max_threads = MAX_THREADS.resolve(Some(self.max_threads), max_threads)?;
        let history_bytes = HISTORY_SIZE.resolve(Some(self.history_bytes), history_size)?;
        Ok(Self {
            folder: folder.or(is_ocaml_start.then_some(b".")).or(self.folder),
            preserve: flag("RUNTIME_EVENTS_PRESERVE")
                .unwrap_or(self.preserve || is_set("OCAML_RUNTIME_EVENTS_PRESERVE")),
            ring_bytes: ring_bytes.next_power_of_two(),
            max_threads: max_threads.unwrap_or(self.max_threads),
            max_bytes: MAX_BYTES.resolve(self.max_bytes, max_bytes)?,
            history_bytes: history_bytes.unwrap_or(self.history_bytes),
            history_key: key_field(self.history_key, history_key)?,
            filter,
            is_filter_variable: variable.is_some(),
        })
    }
}

/// The name of the field that splits the history's totals, or empty.
fn key_field<'a>(configured: &'a str, variable: Variable<'a>) -> Result<&'a str, StartError<'a>> {
    let expected = "the name of one field, such as tenant, in at most 63 bytes";
    let name_in = |value: &'a [u8]| {
        // These would match no field: they belong to a list, a value, a format or a stray quote.
        let is_foreign = |c: char| c.is_whitespace() || ",;=%?\"'".contains(c);
        let name = std::str::from_utf8(value).ok()?.trim();
        (name.len() <= MAX_KEY_FIELD_BYTES && !name.contains(is_foreign)).then_some(name)
    };
    let (setting, value) = ("history_key", configured.as_bytes());
    let configured =
        name_in(value).ok_or(StartError::BadConfigText { setting, value, expected })?;
    let Some(value) = variable.and_then(unquoted) else { return Ok(configured) };
    name_in(value).ok_or(StartError::BadVariable { name: HISTORY_KEY, value, expected })
}

/// Whether the environment asks to start at the first probe. For OCaml's variable, any value does.
pub(crate) fn is_start_requested() -> bool {
    flag(START).unwrap_or_else(|| is_set(OCAML_START))
}

fn is_set(name: &str) -> bool {
    sys::with_variables([name], |[value]| value.is_some())
}

fn is_no(word: &[u8]) -> bool {
    const NO: [&str; 9] = ["0", "false", "f", "off", "no", "n", "none", "disable", "disabled"];
    NO.iter().any(|no| word.eq_ignore_ascii_case(no.as_bytes()))
}

fn flag(name: &str) -> Option<bool> {
    sys::with_variables([name], |[value]| Some(!unquoted(value?).is_none_or(is_no)))
}
