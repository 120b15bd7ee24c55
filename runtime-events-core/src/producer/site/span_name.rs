//! Derives a span's default name from the `type_name` of a type declared inside the function.
//!
//! This runs when a probe first fires, which may be inside an allocator, so nothing here allocates.

use std::fmt::Write;

use crate::format::catalog::MAX_NAME_BYTES;
use crate::text::{self, FixedText};

/// Path segments to omit: anonymous constants, and the items that `#[span]` declares.
const UNNAMED: [&str; 3] = ["_", "__SITE", "__SpanName"];
const SEPARATOR: &str = "::";
/// Replaces the modules that are omitted from a long name.
const ELLIPSIS: &str = "::..";
/// The most bytes of a long name that its crate name may take.
const MAX_CRATE_BYTES: usize = 40;

/// Returns `path::Type::method`, without generics or closures. A long name is shortened in the
/// middle, because filters match on the crate and people read the end.
pub(crate) fn clean(raw: &str) -> FixedText<MAX_NAME_BYTES> {
    let (mut count, mut unwritten) = (0, 0);
    each_segment(raw, &mut |segment| {
        count += 1;
        unwritten += SEPARATOR.len() + segment.len();
    });
    let is_long = unwritten > SEPARATOR.len() + MAX_NAME_BYTES;

    let mut name = FixedText::new();
    let mut index = 0;
    let mut has_ellipsis = false;
    each_segment(raw, &mut |segment| {
        let ellipsis = if has_ellipsis { 0 } else { ELLIPSIS.len() };
        let rest_fits = name.as_str().len() + ellipsis + unwritten <= MAX_NAME_BYTES;
        // The write fails only if the last segment is too long by itself, and then keeps its start.
        let _ = if index == 0 {
            name.write_str(if is_long { text::prefix(segment, MAX_CRATE_BYTES) } else { segment })
        } else if !is_long || rest_fits || index + 1 == count {
            write!(name, "{SEPARATOR}{segment}")
        } else if std::mem::replace(&mut has_ellipsis, true) {
            Ok(())
        } else {
            name.write_str(ELLIPSIS)
        };
        index += 1;
        unwritten -= SEPARATOR.len() + segment.len();
    });
    name
}

fn each_segment(path: &str, visit: &mut dyn FnMut(&str)) {
    // `<Type as Trait>` and `<impl Trait for Type>` contain a full path, which replaces the prefix.
    let last_impl = segments(path).enumerate().filter(|(_, part)| part.starts_with('<')).last();
    let mut first_plain = 0;
    if let Some((index, segment)) = last_impl {
        match owner(segment) {
            Some(owner) => each_segment(owner, visit),
            None => segments(path).take(index).for_each(|module| visit_plain(module, visit)),
        }
        first_plain = index + 1;
    }
    segments(path).skip(first_plain).for_each(|segment| visit_plain(segment, visit));
}

fn visit_plain(segment: &str, visit: &mut dyn FnMut(&str)) {
    let word = segment.split(['<', '(', ' ']).next().unwrap_or(segment);
    let word = word.strip_prefix("r#").unwrap_or(word);
    if !(word.is_empty() || word.starts_with('{') || UNNAMED.contains(&word)) {
        visit(word);
    }
}

/// An impl's type, or its trait if the type has no name (a tuple, a slice or a parameter).
fn owner(segment: &str) -> Option<&str> {
    let inner = segment.strip_prefix('<')?.strip_suffix('>')?;
    let (mut ty, implemented) = match inner.strip_prefix("impl ") {
        Some(header) => split_outer(header, " for ").map_or((header, None), |(a, b)| (b, Some(a))),
        None => split_outer(inner, " as ").map_or((inner, None), |(a, b)| (a, Some(b))),
    };
    while let Some(pointee) = ["&'_ ", "&", "*const ", "*", "mut ", "dyn "]
        .into_iter()
        .find_map(|prefix| ty.strip_prefix(prefix))
    {
        ty = pointee;
    }
    let ty = split_outer(ty, " + ").map_or(ty, |(first_bound, _)| first_bound);
    let is_primitive = ty.starts_with(char::is_lowercase) && ty.chars().all(char::is_alphanumeric);
    let is_path = segments(ty).nth(1).is_some() && !ty.starts_with("fn(");
    if is_primitive || is_path { Some(ty) } else { implemented }
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(path);
    std::iter::from_fn(move || {
        let whole = rest?;
        let split = split_outer(whole, SEPARATOR);
        rest = split.map(|(_, after)| after);
        Some(split.map_or(whole, |(first, _)| first))
    })
}

/// Splits at the first `separator` that is outside all brackets.
fn split_outer<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let mut depth = 0_usize;
    for (at, character) in text.char_indices() {
        let (before, rest) = text.split_at(at);
        match character {
            '<' | '(' | '[' => depth += 1,
            '>' if before.ends_with('-') => {}
            '>' | ')' | ']' => depth = depth.saturating_sub(1),
            _ if depth == 0 && rest.starts_with(separator) => {
                return Some((before, &rest[separator.len()..]));
            }
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_only_the_path_the_type_and_the_function() {
        for (raw, expected) in [
            ("app::parse::__SITE::__SpanName", "app::parse"),
            ("app::r#type::{{closure}}::{{closure}}::__SpanName", "app::type"),
            ("app::Map<_, fn() -> u8>::get::__SpanName", "app::Map::get"),
            ("<app::Map<_> as core::ops::Index<a::B>>::index::__SpanName", "app::Map::index"),
            ("<&mut app::Map as app::Read>::read::__SpanName", "app::Map::read"),
            ("app::io::<impl app::Map<K>>::save::__SpanName", "app::Map::save"),
            ("app::io::<impl std::io::Read for app::Map>::read::__SpanName", "app::Map::read"),
            ("<dyn app::Shape + core::marker::Send>::area::__SpanName", "app::Shape::area"),
            ("<u32 as app::Show>::show::__SpanName", "u32::show"),
            ("<(a::B, c::D) as app::Show>::show::__SpanName", "app::Show::show"),
            ("<_ as app::Show>::show::__SpanName", "app::Show::show"),
            ("<fn() -> a::B as app::Show>::show::__SpanName", "app::Show::show"),
            ("<<app::A as app::T>::f::Local as app::U>::g::__SpanName", "app::A::f::Local::g"),
            ("app::_::inner::__SpanName", "app::inner"),
        ] {
            assert_eq!(clean(raw).as_str(), expected, "{raw}");
        }
    }

    #[test]
    fn a_long_name_keeps_its_crate_and_its_end() {
        let module = "m".repeat(50);
        let name = clean(&format!("app::a{module}::b{module}::c{module}::Type::method"));
        assert_eq!(name.as_str(), format!("app::..::b{module}::c{module}::Type::method"));

        let exact = format!("app::inner::{}", "f".repeat(MAX_NAME_BYTES - 12));
        assert_eq!(clean(&exact).as_str(), exact);

        let name = clean(&format!("app::inner::{}", "é".repeat(100)));
        assert_eq!(name.as_str(), format!("app::..::{}", "é".repeat(59)));
    }
}
