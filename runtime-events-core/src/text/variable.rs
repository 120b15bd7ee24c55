//! Reads environment variables as people write them in unit files and Dockerfiles, where no shell
//! removes quotes or expands `~`. Nothing here allocates.

/// Removes spaces, line ends and one pair of quotes around `value`. `None` if nothing is left.
pub fn unquoted(value: &[u8]) -> Option<&[u8]> {
    let value = match value.trim_ascii() {
        [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] => inner.trim_ascii(),
        plain => plain,
    };
    (!value.is_empty()).then_some(value)
}

/// If `path` starts with a name for the home folder, what follows that name.
pub(crate) fn after_home(path: &[u8]) -> Option<&[u8]> {
    let rest = ["~", "$HOME", "${HOME}"].iter().find_map(|home| path.strip_prefix(home.as_bytes()));
    rest.filter(|rest| rest.first().is_none_or(is_separator))
}

/// Whether the value of `HOME` is of any use: an absolute path, which on Windows may have a drive.
pub(crate) fn is_home(value: &[u8]) -> bool {
    match value {
        [_, b':', separator @ b'\\', ..] | [separator, ..] => is_separator(separator),
        [] => false,
    }
}

pub(crate) fn is_separator(byte: &u8) -> bool {
    std::path::is_separator(char::from(*byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_matching_pair_of_quotes_is_removed() {
        for (typed, value) in [(" 'a b'\r", "a b"), ("\"a\"", "a"), ("\"a'", "\"a'"), ("'", "'")] {
            assert_eq!(unquoted(typed.as_bytes()), Some(value.as_bytes()));
        }
        assert_eq!([unquoted(b" "), unquoted(b"\"\"")], [None, None]);
    }

    #[test]
    fn only_a_whole_first_component_names_the_home_folder() {
        for (path, rest) in [("~", ""), ("~/x", "/x"), ("$HOME/x", "/x"), ("${HOME}/~", "/~")] {
            assert_eq!(after_home(path.as_bytes()), Some(rest.as_bytes()));
        }
        for path in ["~x", "./~/x", "/~", "$HOMES"] {
            assert_eq!(after_home(path.as_bytes()), None);
        }
    }
}
