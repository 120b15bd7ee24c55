//! The ring sizes that OCaml's runtime accepts, which `OCAMLRUNPARAM` sets: `d` rings, one for each
//! domain, of 2^`e` words each.

use std::ffi::OsString;

use crate::term::notice;

const DEFAULT_RINGS: u64 = 128;
/// OCaml computes its file's size in a signed 32-bit int, and aborts if that overflows.
const MAX_FILE_BYTES: u64 = i32::MAX as u64;
const RING_HEADER_BYTES: u64 = 80;
/// The file's header and its table of names.
const OTHER_BYTES: u64 = 64 + (1 << 20);

/// The largest `e` with which OCaml can lay out this many rings.
fn largest_log(rings: u64) -> u32 {
    let bytes_each = (MAX_FILE_BYTES - OTHER_BYTES) / rings.max(1);
    (bytes_each.saturating_sub(RING_HEADER_BYTES) / 8).max(1).ilog2()
}

/// A parameter's value as OCaml reads it: the last one counts, in decimal or after `0x`, with an
/// optional `k`, `M` or `G`. Without digits the value is 1.
fn parameter(parameters: &str, letter: char) -> Option<u64> {
    let item = parameters.rsplit(',').find_map(|item| item.strip_prefix(letter))?;
    let text = item.strip_prefix('=').unwrap_or_default().trim_start();
    let (text, radix) = text.strip_prefix("0x").map_or((text, 10), |hex| (hex, 16));
    let rest = text.trim_start_matches(|digit: char| digit.is_digit(radix));
    let number = u64::from_str_radix(&text[..text.len() - rest.len()], radix).unwrap_or(1);
    let scales = [('k', 1 << 10), ('M', 1 << 20), ('G', 1 << 30)];
    let scale = scales.into_iter().find(|&(suffix, _)| rest.starts_with(suffix));
    Some(number.saturating_mul(scale.map_or(1, |(_, scale)| scale)))
}

/// Adds a ring size to the user's parameters, unless they set one that OCaml accepts.
pub fn with_ring_size(mut parameters: OsString, ring_bytes: u64) -> OsString {
    let text = parameters.to_string_lossy();
    let rings = parameter(&text, 'd').unwrap_or(DEFAULT_RINGS);
    let largest = largest_log(rings);
    let log = match parameter(&text, 'e') {
        Some(own) if own <= largest.into() => return parameters,
        Some(own) => {
            notice::note(format_args!(
                "OCaml cannot record with `e={own}` and {rings} domains, so `e={largest}` is used"
            ));
            largest
        }
        // Versions before 5.3 ignore `d`.
        None => (ring_bytes / 8).ilog2().min(largest).min(largest_log(DEFAULT_RINGS)),
    };
    let separator = if parameters.is_empty() { "" } else { "," };
    parameters.push(format!("{separator}e={log}"));
    parameters
}

/// How to get larger rings than those of a file that has `rings` of `ring_bytes` each.
pub fn remedy(ring_bytes: u64, rings: usize) -> String {
    let (log, largest) = ((ring_bytes / 8).max(1).ilog2(), largest_log(rings as u64));
    if log < largest {
        return format!("raise `e` in OCAMLRUNPARAM (now e={log}; at most {largest})");
    }
    match rings as u64 / 2 {
        0 => "record fewer events".into(),
        fewer => format!(
            "with OCaml 5.3 or later, trade domains for larger rings in OCAMLRUNPARAM, \
             as in d={fewer},e={} (now d={rings},e={log})",
            largest_log(fewer)
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ocaml_parameters_are_added_to_and_never_replaced() {
        assert_eq!(with_ring_size("".into(), 64 << 20), "e=20");
        assert_eq!(with_ring_size("b,v=0x400".into(), 1 << 20), "b,v=0x400,e=17");
        assert_eq!(with_ring_size("b,e=12".into(), 64 << 20), "b,e=12");
        assert_eq!(with_ring_size("d=8,e=24".into(), 64 << 20), "d=8,e=24");
    }

    #[test]
    fn the_file_stays_under_two_gibibytes() {
        for (parameters, log) in [
            ("d=4", 20),
            ("d=255", 20),
            ("d=256", 19),
            ("d=8,b,d=0x100", 19),
            ("d=4k", 15),
            ("e=21", 20),
            ("e=20,d=256", 19),
        ] {
            assert_eq!(
                with_ring_size(parameters.into(), 64 << 20),
                *format!("{parameters},e={log}")
            );
        }
    }

    #[test]
    fn the_remedy_names_a_setting_that_ocaml_accepts() {
        assert!(remedy(512 << 10, 256).ends_with("(now e=16; at most 19)"));
        assert!(remedy(8 << 20, 128).contains("as in d=64,e=21"));
    }
}
