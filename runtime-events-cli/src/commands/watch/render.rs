//! The line for each recording that `rte watch` has saved.

use std::io::Write;

use super::excerpt::Saved;
use crate::failure::Result;
use crate::term::units::{bytes, counted};
use crate::term::{Escaped, Output, json};

pub fn write(out: &mut Output, saved: &Saved, as_json: bool) -> Result {
    let Saved { path, moments, records, bytes: size } = saved;
    if as_json {
        let moments = moments.iter().map(|it| {
            serde_json::json!({
                "kind": it.test.label(), "pid": it.info.pid, "time_ns": it.time_ns, "reason": it.reason
            })
        });
        let line = serde_json::json!({
            "path": path.to_string_lossy(), "records": records, "bytes": size,
            "moments": moments.collect::<Vec<_>>()
        });
        return Ok(json::write_line(out, &line)?);
    }
    let reasons: Vec<_> = moments.iter().map(|moment| moment.reason.as_str()).collect();
    let (records, size) = (counted(*records, "record"), bytes(*size));
    let line = format!("saved {} ({records}, {size}): {}", path.display(), reasons.join("; "));
    Ok(writeln!(out, "{}", Escaped(&line))?)
}
