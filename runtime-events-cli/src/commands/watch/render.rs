//! Prints one line for each recording that `rte watch` saves.

use std::io::Write;

use super::excerpt::Saved;
use crate::failure::Result;
use crate::term::units::{bytes, counted};
use crate::term::{Escaped, Output, json};

pub fn write(out: &mut Output, saved: &Saved, as_json: bool) -> Result {
    let Saved { path, matches, records, bytes: size } = saved;
    if as_json {
        let matches = matches.iter().map(|matched| {
            serde_json::json!({
                "kind": matched.test.label(), "pid": matched.info.pid, "time_ns": matched.time_ns,
                "reason": matched.reason
            })
        });
        let line = serde_json::json!({
            "path": path.to_string_lossy(), "records": records, "bytes": size,
            "moments": matches.collect::<Vec<_>>()
        });
        return Ok(json::write_line(out, &line)?);
    }
    let reasons: Vec<_> = matches.iter().map(|matched| matched.reason.as_str()).collect();
    let (records, size) = (counted(*records, "record"), bytes(*size));
    let line = format!("saved {} ({records}, {size}): {}", path.display(), reasons.join("; "));
    Ok(writeln!(out, "{}", Escaped(&line))?)
}
