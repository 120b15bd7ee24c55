//! Finds the crate in a Rust function's name.

use crate::symbols::table::demangle;

/// The crates that may define the function: one, or those of a type and of a trait. None if the
/// symbol is not Rust's. Type arguments do not count: `drop_in_place<app::Order>` is `core`'s.
pub(super) fn crates_of<'a>(symbol: &'a str, function: &'a str) -> Vec<&'a str> {
    if let Some(name) = defining_crate(symbol) {
        return vec![name];
    }
    let has_hash = symbol.starts_with("_ZN") && symbol.contains("17h") && !function.ends_with(')');
    if !has_hash && !symbol.starts_with("_R") {
        return Vec::new();
    }
    let Some(qualified) = function.strip_prefix('<') else {
        return Vec::from_iter(first_crate(function));
    };
    let of_trait = trait_of(qualified).and_then(first_crate);
    // In the newer mangling, only a method that the trait provides has no `impl` to name.
    let of_type = first_crate(qualified).filter(|_| has_hash || of_trait.is_none());
    of_type.into_iter().chain(of_trait).collect()
}

/// `app`, if the symbol is that of `app::main`.
pub(super) fn crate_of_main(symbol: &[u8]) -> Option<String> {
    let is_main = symbol.starts_with(b"_RNvC") && symbol.ends_with(b"4main")
        || symbol.starts_with(b"_ZN") && memchr::memmem::find(symbol, b"4main17h").is_some();
    let function = demangle(str::from_utf8(symbol).ok().filter(|_| is_main)?);
    function.strip_suffix("::main").filter(|name| !name.contains(':')).map(String::from)
}

/// The newer mangling starts with the path of the function or its `impl`, outside in.
fn defining_crate(symbol: &str) -> Option<&str> {
    let mut rest = symbol.strip_prefix("_R")?;
    loop {
        let (tag, after) = rest.split_at_checked(1)?;
        rest = match tag {
            "N" => after.get(1..)?,
            "I" => after,
            "M" | "X" => without_disambiguator(after)?,
            "C" => break rest = without_disambiguator(after)?,
            _ => return None,
        };
    }
    let (length, name) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit())?);
    name.strip_prefix('_').unwrap_or(name).get(..length.parse().ok()?)
}

fn without_disambiguator(text: &str) -> Option<&str> {
    if text.starts_with('s') { Some(text.split_once('_')?.1) } else { Some(text) }
}

/// The crate of a path, or of a type such as `&mut app::Order`.
fn first_crate(mut text: &str) -> Option<&str> {
    let wrappers = ["&", "*const ", "*mut ", "mut ", "dyn ", "[", "(", "<"];
    while let Some(rest) = wrappers.iter().find_map(|wrapper| text.strip_prefix(wrapper)) {
        text = rest;
    }
    let end = text.find(|letter: char| !letter.is_alphanumeric() && letter != '_')?;
    text[end..].starts_with("::").then(|| &text[..end])
}

/// What follows the outermost ` as ` of `Type as Trait>::method`.
fn trait_of(qualified: &str) -> Option<&str> {
    let mut depth = 0_usize;
    for (start, letter) in qualified.char_indices() {
        match letter {
            '<' => depth += 1,
            '>' if !qualified[..start].ends_with('-') => depth = depth.checked_sub(1)?,
            ' ' if depth == 0 && qualified[start..].starts_with(" as ") => {
                return Some(&qualified[start + " as ".len()..]);
            }
            _ => {}
        }
    }
    None
}
