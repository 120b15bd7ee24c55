//! Turns any text into Rust identifiers. They are ASCII, and no two in a scope are equal.

use std::collections::{HashMap, HashSet};

const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum \
    extern false final fn for gen if impl in let loop macro match mod move mut override priv pub \
    ref return static struct trait true try type typeof unsafe unsized use virtual where while yield";
/// Keywords that cannot be raw identifiers.
const PATH_KEYWORDS: [&str; 4] = ["crate", "self", "Self", "super"];
/// What the module uses or generates, and `PhantomData`, whose fields the derive would skip.
const TAKEN_TYPES: &str =
    "Box Err EventPayload None Ok Option PhantomData Result Some String Tag Vec";

/// The identifiers of one module, struct or enum.
pub struct Scope {
    taken: HashSet<String>,
    /// For each stem, the last number that was appended to it.
    numbers: HashMap<String, usize>,
}

impl Scope {
    pub fn new() -> Self {
        Self { taken: PATH_KEYWORDS.map(String::from).into(), numbers: HashMap::new() }
    }

    pub fn of_types() -> Self {
        let mut scope = Self::new();
        scope.taken.extend(TAKEN_TYPES.split(' ').map(String::from));
        scope
    }

    pub fn is_free(&self, identifier: &str) -> bool {
        !self.taken.contains(identifier)
    }

    /// Takes `stem`, followed by a number if it is not free.
    pub fn take(&mut self, stem: String) -> String {
        let mut identifier = stem.clone();
        let number = self.numbers.entry(stem.clone()).or_insert(1);
        while !self.taken.insert(identifier.clone()) {
            *number += 1;
            identifier = format!("{stem}{number}");
        }
        identifier
    }
}

/// An identifier for each of the distinct `names`. A name that `style` leaves alone keeps its text.
pub fn identifiers(names: &[&str], style: fn(&str) -> String) -> Vec<String> {
    let mut scope = Scope::new();
    let is_kept = |name: &str| style(name) == name && !PATH_KEYWORDS.contains(&name);
    scope.taken.extend(names.iter().filter(|name| is_kept(name)).map(|&name| name.into()));
    let identifier =
        |&name: &&str| if is_kept(name) { name.into() } else { scope.take(style(name)) };
    names.iter().map(identifier).collect()
}

/// How to write an identifier that may be a keyword.
pub fn raw(identifier: &str) -> String {
    let is_keyword = KEYWORDS.split(' ').any(|keyword| keyword == identifier);
    format!("{}{identifier}", if is_keyword { "r#" } else { "" })
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}

/// `http.cache-miss` becomes `HttpCacheMiss`.
pub fn camel_case(name: &str) -> String {
    let text: String = words(name).map(|word| word[..1].to_uppercase() + &word[1..]).collect();
    if text.starts_with(char::is_alphabetic) { text } else { format!("Unnamed{text}") }
}

/// `http.statusCode` becomes `http_status_code`.
pub fn snake_case(name: &str) -> String {
    let mut text = String::new();
    for word in words(name) {
        text.extend((!text.is_empty()).then_some('_'));
        let mut follows_lowercase = false;
        for character in word.chars() {
            text.extend((follows_lowercase && character.is_ascii_uppercase()).then_some('_'));
            text.push(character.to_ascii_lowercase());
            follows_lowercase = character.is_ascii_lowercase();
        }
    }
    if text.starts_with(char::is_alphabetic) { text } else { format!("field{text}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_is_an_identifier_keeps_it_whatever_comes_first() {
        let names = ["a.b", "a_b", "self", "type", "userID", "é", "", "9", "a_b2"];
        let expected =
            ["a_b3", "a_b", "self2", "type", "user_id", "field", "field2", "field9", "a_b2"];
        assert_eq!(identifiers(&names, snake_case), expected);
        assert_eq!(
            identifiers(&["Self", "not-found", "NotFound"], camel_case),
            ["Self2", "NotFound2", "NotFound"]
        );
    }
}
