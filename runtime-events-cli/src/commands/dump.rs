//! `rte dump`

use std::io::Write;
use std::process::ExitCode;

use runtime_events::RecordKind;
use runtime_events::tools::{Item, Reader, Thread};

use super::ReportArgs;
use crate::analysis::spans::{self, OpenSpans, Span, SpanSink};
use crate::failure::Result;
use crate::output::{Output, json_records, notice, records};
use crate::source::{Flow, Source};

pub const EXAMPLES: &str = "\
Examples:
  rte dump 4711 | tail                          The last things that a process did
  rte dump 4711 --follow --filter 'http.*'      Some of its events, as they happen
  rte dump --json -o records.jsonl -- ./server  One JSON object a line

Each line has the time (UTC), pid/tid, thread, kind, name, and the value or duration.";

pub fn run(args: ReportArgs) -> Result<ExitCode> {
    let mut source = Source::open(args.source)?.forgetting_closed();
    let out = args.output.open(&mut source)?;
    let mut dump = Dump { out, json: args.output.json, is_empty: true };
    spans::read(&mut source, &mut dump)?;
    dump.out.finish()?;
    if dump.is_empty && !source.reader().processes().is_empty() {
        notice::note("there are no records to show");
    }
    source.finish()
}

struct Dump {
    out: Output,
    json: bool,
    is_empty: bool,
}

impl SpanSink for Dump {
    fn item(&mut self, item: &Item<'_>, around: &[Span]) -> Result {
        match item {
            Item::Record(record) if self.json => json_records::write_record(&mut self.out, record)?,
            Item::Gap(gap) if self.json => json_records::write_gap(&mut self.out, gap)?,
            Item::Record(record) => {
                // An end stands level with its begin.
                let is_end = matches!(record.kind(), RecordKind::End | RecordKind::Suspend);
                let depth = around.len().saturating_sub(usize::from(is_end && !record.is_close()));
                records::write_record(&mut self.out, record, depth)?;
            }
            Item::Gap(gap) => records::write_gap(&mut self.out, gap)?,
            Item::Sync(_) | Item::Sample(_) => return Ok(()),
        }
        self.is_empty = false;
        Ok(())
    }

    fn span(&mut self, _: &Thread, _: &Span, _: &[Span]) -> Result {
        Ok(())
    }

    fn tick(&mut self, _: &mut Reader, _: &OpenSpans) -> Result<Flow> {
        self.out.flush()?;
        Ok(Flow::Continue)
    }
}
