//! Loads an exported timeline the way a trace viewer does.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::export;
use crate::support::{Run, Sandbox, number, repository};

#[derive(Clone, Copy)]
pub enum Viewer {
    /// Chrome JSON parsed by these tests, which needs no other program.
    Plain,
    /// Perfetto's trace processor, on a file with this extension.
    Perfetto(&'static str),
}

/// A slice, or an instant.
#[derive(Debug)]
pub struct Slice {
    pub category: String,
    pub name: String,
    pub begin_ns: u64,
    pub duration_ns: u64,
    /// The thread's name and the slice's depth on it. `None` on an async track.
    pub thread: Option<(String, u64)>,
    pub process: String,
    pub args: Value,
}

pub struct Trace {
    /// Sorted by begin time, outermost first.
    pub slices: Vec<Slice>,
    /// Each value with its counter's name.
    pub counters: Vec<(String, f64)>,
    /// Each arrow's two slices, as in `event span.link on main -> async job`.
    pub arrows: Vec<String>,
}

impl Viewer {
    /// A sandbox whose timestamps this viewer reads exactly. Perfetto parses JSON timestamps as
    /// floats, which lose nanoseconds once the machine has been up for some weeks.
    pub fn sandbox(self) -> Sandbox {
        match self {
            Self::Perfetto("json") => Sandbox::new().with_simulated_clock(),
            _ => Sandbox::new(),
        }
    }

    pub fn load(self, sandbox: &Sandbox, args: &[&str]) -> Trace {
        match self {
            Self::Plain => read_json(&export(sandbox, "trace.json", args)),
            Self::Perfetto(format) => {
                read_in_perfetto(&export(sandbox, &format!("t.{format}"), args))
            }
        }
    }
}

impl Trace {
    pub fn named(&self, category: &str, name: &str) -> Vec<&Slice> {
        self.slices
            .iter()
            .filter(|slice| slice.category == category && slice.name == name)
            .collect()
    }

    #[track_caller]
    pub fn only(&self, category: &str, name: &str) -> &Slice {
        let [slice] = self.named(category, name)[..] else { panic!("{name}: {:#?}", self.slices) };
        slice
    }
}

impl Slice {
    pub fn end_ns(&self) -> u64 {
        self.begin_ns + self.duration_ns
    }

    pub fn depth(&self) -> Option<u64> {
        self.thread.as_ref().map(|(_, depth)| *depth)
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// Rewrites the microseconds after each `key` as integer nanoseconds, to avoid rounding to a float.
fn in_ns(json: String, key: &str) -> String {
    let mut pieces = json.split(key);
    let first = pieces.next().unwrap().to_owned();
    pieces.fold(first, |done, piece| {
        let (time, rest) = piece.split_at(piece.find([',', '}']).unwrap());
        let (micros, fraction) = time.split_once('.').unwrap_or((time, ""));
        let ns: u64 = format!("{micros}{fraction:0<3}").parse().unwrap();
        done + &format!("{key}{ns}{rest}")
    })
}

fn read_json(path: &str) -> Trace {
    let file = ["\"ts\":", "\"dur\":"].into_iter().fold(fs::read_to_string(path).unwrap(), in_ns);
    let file: Value = serde_json::from_str(&file).unwrap();
    let events = file["traceEvents"].as_array().unwrap();
    let of_phase = |phases: &'static str| {
        events.iter().filter(move |event| phases.contains(event["ph"].as_str().unwrap()))
    };
    let ns = |time: &Value| time.as_u64().unwrap_or(0);
    let declared = |what: &str, id: &str, event: &Value| {
        let mut names =
            of_phase("M").filter(|entry| entry["name"] == what && entry[id] == event[id]);
        text(&names.next_back().expect("every track is named")["args"]["name"])
    };
    let duration_ns = |begin: &Value| match of_phase("e").find(|end| end["id2"] == begin["id2"]) {
        Some(end) => ns(&end["ts"]) - ns(&begin["ts"]),
        None => ns(&begin["dur"]),
    };
    let mut marks: Vec<_> =
        of_phase("Xib").map(|event| (ns(&event["ts"]), duration_ns(event), event)).collect();
    // Like Chrome, treat the first of two slices that begin together as the outer one.
    marks.sort_by_key(|&(begin_ns, ..)| begin_ns);

    let (mut slices, mut open) = (Vec::new(), Vec::<(&Value, u64)>::new());
    for (begin_ns, duration_ns, event) in marks {
        open.retain(|&(_, end_ns)| end_ns > begin_ns);
        let thread = (event["ph"] != "b").then(|| {
            let around: Vec<_> = open.iter().filter(|(tid, _)| **tid == event["tid"]).collect();
            assert!(
                around.iter().all(|(_, end_ns)| *end_ns >= begin_ns + duration_ns),
                "{event} must nest"
            );
            let depth = around.len() as u64;
            open.push((&event["tid"], begin_ns + duration_ns));
            (declared("thread_name", "tid", event), depth)
        });
        let (category, name, args) = (text(&event["cat"]), text(&event["name"]), &event["args"]);
        let process = declared("process_name", "pid", event);
        let args = args.clone();
        slices.push(Slice { category, name, begin_ns, duration_ns, thread, process, args });
    }
    let counter = |event: &Value| (text(&event["name"]), event["args"]["value"].as_f64().unwrap());
    let describe = |event: &Value| {
        let thread = (event["ph"] != "b").then(|| declared("thread_name", "tid", event));
        let on_thread = thread.map_or(String::new(), |name| format!(" on {name}"));
        format!("{} {}{on_thread}", text(&event["cat"]), text(&event["name"]))
    };
    let arrow = |head: &Value| {
        let is_tail =
            |event: &&Value| event["flow_out"] == true && event["bind_id"] == head["bind_id"];
        let tail = of_phase("Xb").find(is_tail).expect("every head has a tail");
        format!("{} -> {}", describe(tail), describe(head))
    };
    let arrows = of_phase("Xb").filter(|event| event["flow_in"] == true).map(arrow).collect();
    Trace { slices, counters: of_phase("C").map(counter).collect(), arrows }
}

/// Selects import problems, arrows, counters and slices, one JSON object per row.
const QUERY: &str = "
    with described as (
      select slice.id, category || ' ' || slice.name || coalesce(' on ' || thread.name, '') as text
      from slice left join thread_track on track_id = thread_track.id left join thread using (utid))
    select json_object('problem', name) from stats
      where value > 0 and (severity != 'info' or name like '%error%' or name like 'flow%')
    union all select json_object('arrow', tail.text || ' -> ' || head.text)
      from flow join described tail on tail.id = slice_out join described head on head.id = slice_in
    union all select json_object('counter', name, 'value', value)
      from counter join process_counter_track on track_id = process_counter_track.id
    union all select * from (
      select json_object('category', category, 'name', slice.name, 'ts', ts, 'dur', dur,
        'depth', depth, 'thread', thread.name, 'process', process.name,
        'args', json((select json_group_object(key, coalesce(int_value, real_value, string_value))
                      from args where args.arg_set_id = slice.arg_set_id)))
      from slice
        left join thread_track on track_id = thread_track.id left join thread using (utid)
        left join process_track on track_id = process_track.id
        left join process on process.upid = coalesce(thread.upid, process_track.upid)
      order by ts, depth)";

fn read_in_perfetto(path: &str) -> Trace {
    let mut query = Command::new(repository(".ci/perfetto-query"));
    let run = Run::of(query.args([path, QUERY]));
    let mut trace = Trace { slices: Vec::new(), counters: Vec::new(), arrows: Vec::new() };
    for line in run.text().lines().skip_while(|line| !line.starts_with("\"{")) {
        let unquoted = line[1..line.len() - 1].replace("\"\"", "\"");
        let row: Value = serde_json::from_str(&unquoted).unwrap();
        assert!(row["problem"].is_null(), "the trace processor reports {row}");
        if let Some(arrow) = row["arrow"].as_str() {
            trace.arrows.push(arrow.into());
            continue;
        }
        if let Some(name) = row["counter"].as_str() {
            let name = name.trim_end_matches(" value");
            trace.counters.push((name.into(), row["value"].as_f64().unwrap()));
            continue;
        }
        let args = row["args"].as_object().unwrap().iter().filter_map(|(key, value)| {
            Some((key.strip_prefix("debug.").or(key.strip_prefix("args."))?.into(), value.clone()))
        });
        trace.slices.push(Slice {
            category: text(&row["category"]),
            name: text(&row["name"]),
            begin_ns: number(&row["ts"]),
            // A slice without an end has -1.
            duration_ns: number(&row["dur"]),
            thread: row["thread"].as_str().map(|name| (name.into(), number(&row["depth"]))),
            process: text(&row["process"]),
            args: json!(args.collect::<serde_json::Map<_, _>>()),
        });
    }
    trace
}
