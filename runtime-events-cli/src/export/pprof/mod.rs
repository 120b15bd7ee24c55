//! A profile for pprof: gzipped `profile.proto`.
//!
//! A stack is the spans, then the whole native stack. Nothing is folded, since pprof has its own
//! filters.

mod proto;
mod tables;

use std::io::{self, Write};
use std::iter::successors;

use flate2::Compression;
use flate2::write::GzEncoder;
use runtime_events_analysis::call_tree::{CallTree, NodeKind, Share, Time, blocked_frame};

use self::proto::*;
use self::tables::Tables;
use super::protobuf::Message;

pub struct Options {
    /// The time that a viewer opens with.
    pub default: Time,
    /// The CPU time between the samples of a running thread.
    pub period_ns: Option<u64>,
    pub comments: Vec<String>,
}

/// Returns whether the profile has any of the default time.
pub fn write(out: impl Write, tree: &CallTree<'_>, options: &Options) -> io::Result<bool> {
    let mut out = io::BufWriter::new(GzEncoder::new(out, Compression::default()));
    let mut tables = Tables::new(tree.samples.stacks.frames());
    // Without samples, zeros would claim that nothing ran.
    let times = match tree.samples.is_empty() && options.default == Time::Wall {
        true => &[Time::Wall][..],
        false => &[Time::Wall, Time::Running, Time::Blocked],
    };
    let mut message = Message::default();
    write_header(&mut message, &mut tables, tree, times, options);
    let shares = tree.shares();
    for share in &shares {
        message.nested(profile::SAMPLE, |out| write_sample(out, &mut tables, tree, times, share));
        out.write_all(&message.bytes)?;
        message.bytes.clear();
    }
    let program = tree.nodes.first().map(|root| root.name()).unwrap_or_default();
    tables.write(&mut message, &program);
    out.write_all(&message.bytes)?;
    out.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?;
    Ok(shares.iter().any(|share| share.ns(options.default) > 0))
}

fn name_of(time: Time) -> &'static str {
    match time {
        Time::Wall => "wall",
        Time::Running => "running",
        Time::Blocked => "blocked",
    }
}

fn write_header(
    out: &mut Message,
    tables: &mut Tables<'_>,
    tree: &CallTree<'_>,
    times: &[Time],
    options: &Options,
) {
    let types = times.iter().map(|&time| (profile::SAMPLE_TYPE, time));
    // pprof merges only profiles that have a period type, and the same one.
    for (field, time) in types.chain([(profile::PERIOD_TYPE, Time::Running)]) {
        out.nested(field, |out| {
            out.uint(value_type::TYPE, tables.string(name_of(time)));
            out.uint(value_type::UNIT, tables.string("nanoseconds"));
        });
    }
    out.uint(profile::DEFAULT_SAMPLE_TYPE, tables.string(name_of(options.default)));
    out.uint(profile::PERIOD, int64(options.period_ns.unwrap_or(0)));
    if let Some((duration_ns, utc_ns)) = tree.extent() {
        out.uint(profile::TIME_NANOS, int64(utc_ns.unwrap_or(0)));
        out.uint(profile::DURATION_NANOS, int64(duration_ns));
    }
    options.comments.iter().for_each(|text| out.uint(profile::COMMENT, tables.string(text)));
}

fn write_sample(
    out: &mut Message,
    tables: &mut Tables<'_>,
    tree: &CallTree<'_>,
    times: &[Time],
    share: &Share,
) {
    let (stacks, mut locations, mut labels) = (&tree.samples.stacks, Vec::new(), Vec::new());
    if let Some(seen) = &share.spot.seen {
        locations.extend(stacks.call_of(seen).map(|call| tables.marker(&blocked_frame(call))));
        let indexes = stacks.frames_of(seen);
        let chains = indexes.chunk_by(|&inner, _| stacks.frames()[inner].is_inlined);
        locations.extend(chains.map(|chain| tables.location(chain)));
        locations.extend(seen.missing.map(|name| tables.marker(name)));
    }
    for index in successors(Some(share.spot.node), |&index| tree.nodes[index].parent) {
        let node = &tree.nodes[index];
        match node.kind {
            NodeKind::Program(_) => labels.push(("program", node.name())),
            NodeKind::Span(_) => {
                // The prefix keeps a span apart from a function of the same name.
                locations.push(tables.marker(&format!("span {}", node.name())));
                labels.extend((index == share.spot.node).then(|| ("span", node.name())));
            }
            _ => locations.push(tables.marker(&node.name())),
        }
    }
    // As numbers, pprof would scale and round the ids.
    if let Some(thread) = share.spot.thread.map(|index| &tree.samples.threads[index]) {
        labels.push(("pid", thread.pid.to_string().into()));
        labels.push(("tid", thread.tid.to_string().into()));
        labels.push(("thread", thread.name.as_str().into()));
    }

    out.packed(sample::LOCATION_ID, locations);
    out.packed(sample::VALUE, times.iter().map(|&time| int64(share.ns(time))));
    for (key, text) in labels.iter().filter(|(_, text)| !text.is_empty()) {
        out.nested(sample::LABEL, |out| {
            out.uint(label::KEY, tables.string(key));
            out.uint(label::STR, tables.string(text));
        });
    }
}

fn int64(value: u64) -> u64 {
    value.min(i64::MAX as u64)
}
