//! Puts what a thread is blocked in into words.

/// Completes "blocked": "in `read` on a socket to 10.0.0.7:5432". Empty if nothing is known.
pub fn describe_call(name: &str, kind: &str, target: &str) -> String {
    let object = match (kind, target) {
        ("", _) => String::new(),
        (_, "") => format!(" on a {kind}"),
        ("socket", _) => format!(" on a socket to {target}"),
        ("lock", _) => format!(" on the lock `{target}`"),
        _ => format!(" on the {kind} {target}"),
    };
    if name.is_empty() { String::new() } else { format!("in `{name}`{object}") }
}
