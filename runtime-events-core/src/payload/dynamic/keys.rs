//! Makes the keys of an object distinct, since most readers keep only one value for each key.

use std::borrow::Cow;
use std::collections::HashMap;

/// Up to this many keys, comparing every pair is quicker than hashing.
const FEW_KEYS: usize = 16;

/// Collects an object's members, and renames each repeated key: `id`, `id#2`, `id#3`.
pub fn distinct_keys<'a, T>(
    members: impl IntoIterator<Item = (impl Into<Cow<'a, str>>, T)>,
) -> Vec<(Cow<'a, str>, T)> {
    distinct_keys_by(members, |byte| byte)
}

/// Like [`distinct_keys`], for a reader that replaces each byte of a key with `read_as(byte)`.
pub fn distinct_keys_by<'a, T>(
    members: impl IntoIterator<Item = (impl Into<Cow<'a, str>>, T)>,
    read_as: impl Fn(u8) -> u8 + Copy,
) -> Vec<(Cow<'a, str>, T)> {
    let mut members: Vec<_> = members.into_iter().map(|(key, value)| (key.into(), value)).collect();
    let are_alike =
        |a: &str, b: &str| a.len() == b.len() && a.bytes().map(read_as).eq(b.bytes().map(read_as));
    let is_repeat = |at: usize| members[..at].iter().any(|(key, _)| are_alike(key, &members[at].0));
    if members.len() <= FEW_KEYS && !(1..members.len()).any(is_repeat) {
        return members;
    }

    let read = |key: &str| Vec::from_iter(key.bytes().map(read_as));
    // For each key, the last number that was used. No two keys have a renamed form in common.
    let mut numbers: HashMap<_, _> = members.iter().map(|(key, _)| (read(key), 0_usize)).collect();
    for (key, _) in &mut members {
        let original = read(key);
        let mut number = numbers[&original] + 1;
        if number > 1 {
            while numbers.contains_key(&read(&format!("{key}#{number}"))) {
                number += 1;
            }
            *key = format!("{key}#{number}").into();
        }
        numbers.insert(original, number);
    }
    members
}

#[cfg(test)]
mod tests {
    use super::*;

    fn renamed(keys: &[&str], read_as: fn(u8) -> u8) -> Vec<String> {
        let members = distinct_keys_by(keys.iter().map(|&key| (key, ())), read_as);
        members.into_iter().map(|(key, ())| key.into()).collect()
    }

    #[test]
    fn only_repeats_are_renamed_and_never_to_a_key_in_use() {
        assert_eq!(renamed(&["a", "b"], |byte| byte), ["a", "b"]);
        let keys = ["a", "a", "a#2", "a", "a#2"];
        assert_eq!(renamed(&keys, |byte| byte), ["a", "a#3", "a#2", "a#4", "a#2#2"]);
        assert_eq!(renamed(&["a"; 100], |byte| byte)[99], "a#100");
        assert_eq!(renamed(&["a", "A"], |byte| byte.to_ascii_lowercase()), ["a", "A#2"]);
    }
}
