//! Finds the fields that say what an instance was asked to do.

use runtime_events::Value;
use runtime_events::tools::route::{METHODS, OPERATIONS, TEMPLATES, URLS, has_url_path};

use crate::spans::named_fields;

/// The fields that hold text or an enum's variant.
pub fn texts(payloads: &[Value]) -> impl Iterator<Item = (&str, &str)> {
    named_fields(payloads).filter_map(|(name, value)| {
        let text = match value {
            // A string that was recorded with `?` has quotes.
            Value::Text(text) => text.trim_matches('"'),
            Value::Variant(variant, _) => variant,
            _ => return None,
        };
        (!text.is_empty()).then_some((name, text))
    })
}

/// The route that the fields name, such as `GET /item/14`.
pub fn route(span_name: &str, payloads: &[Value]) -> Option<String> {
    let texts: smallvec::SmallVec<[_; 8]> = texts(payloads).collect();
    if texts.is_empty() {
        return None;
    }
    let field = |name: &&str| Some(texts.iter().find(|(known, _)| known == name)?.1);
    let method = METHODS.iter().find_map(field);
    let is_request = || has_url_path(span_name, method.is_some());
    let url = || URLS.iter().find_map(field).or_else(|| field(&"path").filter(|_| is_request()));
    let path = TEMPLATES.iter().find_map(field).or_else(|| url().map(without_query));
    let operations = OPERATIONS.iter().filter_map(field);
    let parts: Vec<_> = method.into_iter().chain(path).chain(operations).collect();
    (!parts.is_empty()).then(|| parts.join(" "))
}

fn without_query(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_route_comes_from_the_best_field() {
        for (name, fields, expected) in [
            ("call", &[("uri", "/a/1?page=2"), ("method", "GET")][..], Some("GET /a/1")),
            ("call", &[("uri", "/a/1"), ("http.route", "/a/:id")], Some("/a/:id")),
            ("call", &[("uri", "\"/a\""), ("http.route", "")], Some("/a")),
            ("call", &[("rpc.method", "Get"), ("rpc.service", "Shop")], Some("Shop Get")),
            ("request", &[("path", "/a")], Some("/a")),
            ("read_file", &[("path", "/a")], None),
        ] {
            let fields = fields.iter().map(|&(key, text)| (key.into(), Value::Text(text.into())));
            assert_eq!(route(name, &[Value::Struct(fields.collect())]).as_deref(), expected);
        }
    }
}
