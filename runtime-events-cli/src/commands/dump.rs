//! `rte dump`

use std::io::{self, Write};

use runtime_events::RecordKind;
use runtime_events::tools::{Item, Reader};
use runtime_events_analysis::records::{write_gap_json, write_record_json};
use runtime_events_analysis::spans::{Flow, OpenSpans, Span, SpanSink};

use super::report_args::ReportArgs;
use crate::failure::{ExitCode, Failure, Result};
use crate::input::{Input, StackUse};
use crate::term::advice::HIDDEN_SPANS;
use crate::term::{Output, json, notice, records};

pub const EXAMPLES: &str = "\
Examples:
  rte dump 4711 | tail                          The latest records of a process
  rte dump 4711 --follow --filter 'http.*'      Some of its events, as they happen
  rte dump 4711 --since 5s                      Its last five seconds
  rte dump --json -o records.jsonl -- ./server  One JSON object per line

Each line has the time (UTC), pid/tid, thread, kind, name, and the value or duration.";

pub fn run(args: ReportArgs) -> Result<ExitCode> {
    let mut input = Input::open(args.input)?.using_stacks(StackUse::None).forgetting_closed();
    let out = args.output.open(&mut input)?;
    let (line, name_width) = Default::default();
    let (json, has_where) = (args.output.json, input.has_where());
    let mut dump = Dump { out, json, has_where, line, name_width, is_empty: true };
    input.read(&mut dump)?;
    dump.out.finish()?;
    if dump.is_empty
        && !has_where
        && !input.is_window_empty()
        && !input.reader().processes().is_empty()
    {
        notice::note(format_args!("there are no records to show. {HIDDEN_SPANS}"));
    }
    input.note_coverage("`rte explain` and `rte export` show incidents.");
    input.finish()
}

struct Dump {
    out: Output,
    json: bool,
    has_where: bool,
    line: Vec<u8>,
    name_width: records::NameWidth,
    is_empty: bool,
}

impl Dump {
    fn write_json(&mut self, write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> io::Result<()> {
        self.line.clear();
        write(&mut self.line)?;
        json::write_text(&mut self.out, &self.line)?;
        self.out.write_all(b"\n")
    }
}

impl SpanSink<Failure> for Dump {
    fn item(&mut self, item: &Item<'_>, around: &[Span]) -> Result {
        match item {
            // These pass `--where`, since other commands need them to know their threads.
            Item::Record(record) if self.has_where && record.kind() == RecordKind::Lifecycle => {
                return Ok(());
            }
            Item::Record(record) if self.json => {
                self.write_json(|line| write_record_json(line, record))?
            }
            Item::Gap(gap) if self.json => self.write_json(|line| write_gap_json(line, gap))?,
            Item::Record(record) => {
                // Indent an end record to the same depth as its begin.
                let is_end = matches!(record.kind(), RecordKind::End | RecordKind::Suspend);
                let depth = around.len().saturating_sub(usize::from(is_end && !record.is_close()));
                records::write_record(&mut self.out, record, depth, &mut self.name_width)?;
            }
            Item::Gap(gap) => records::write_gap(&mut self.out, gap, &mut self.name_width)?,
            _ => return Ok(()),
        }
        self.is_empty = false;
        Ok(())
    }

    fn tick(&mut self, _: &mut Reader, _: &OpenSpans) -> Result<Flow> {
        self.out.publish_early()?;
        Ok(Flow::Continue)
    }
}
