//! Parses human-readable byte sizes.

/// Parses `65536`, `64K`, `8 MiB` or `1.5gb`. Every unit is a power of 1,024, and case is ignored.
pub fn parse_size(text: &str) -> Option<u64> {
    const UNITS: [&str; 5] = ["", "k", "m", "g", "t"];
    let text = text.trim();
    let is_numeric = |c: char| c.is_ascii_digit() || matches!(c, '.' | '_');
    let (number, unit) = text.split_at(text.find(|c| !is_numeric(c)).unwrap_or(text.len()));
    let power = UNITS.iter().position(|letter| {
        let endings: &[&str] =
            if letter.is_empty() { &["", "b", "byte", "bytes"] } else { &["", "b", "i", "ib"] };
        unit.trim_start().split_at_checked(letter.len()).is_some_and(|(start, rest)| {
            start.eq_ignore_ascii_case(letter)
                && endings.iter().any(|ending| rest.eq_ignore_ascii_case(ending))
        })
    })?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let (mut value, mut divisor, mut digits) = (0_u128, 1_u128, 0);
    for (part, step) in [(whole, 1), (fraction, 10)] {
        for digit in part.chars().filter(|c| *c != '_') {
            value = value.checked_mul(10)?.checked_add(digit.to_digit(10)?.into())?;
            divisor = divisor.checked_mul(step)?;
            digits += 1;
        }
    }
    let bytes = value.checked_mul(1 << (10 * power))? / divisor;
    u64::try_from(bytes).ok().filter(|_| digits > 0)
}

#[cfg(test)]
mod tests {
    use super::parse_size;

    #[test]
    fn parses_common_spellings() {
        for text in [
            "65536",
            "65_536 bytes",
            "64K",
            "64k",
            " 64 KiB ",
            "64kb",
            "64Ki",
            "64\u{a0}KB",
            ".0625M",
        ] {
            assert_eq!(parse_size(text), Some(65536), "{text}");
        }
        assert_eq!(parse_size("1.5 G"), Some(3 << 29));
    }

    #[test]
    fn rejects_malformed_and_overflowing_sizes() {
        for text in
            ["", "K", ".", "-1", "1.2.3", "64 K B", "64X", "1e6", "1,5M", "64é", "99999999999T"]
        {
            assert_eq!(parse_size(text), None, "{text}");
        }
    }
}
