//! Each kind of content that was added to version 1 after the first release. The numbers are those
//! in the committed files, so none depends on this machine.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use runtime_events::payload::Histogram;
use runtime_events::tools::{HistoryAreas, KeyKind, Reader};
use runtime_events::{Cursor, OwnedRecord, RecordKind, event};
use serde_json::{Value, json};

use super::assert_contains;
use crate::support::{Sandbox, named, number, repository};

const SOURCE: &str = "tests/programs/scenario/fixture.rs";
const TRACE_ID: &str = "4bf92f3577b34da6a3ce929d0e0e4736";

#[event("packet.route")]
struct Routing(Histogram);

fn path_of(name: &str) -> PathBuf {
    repository("tests/fixtures/format-1-additions").join(name)
}

/// One file, and the means to read it.
struct Fixture {
    sandbox: Sandbox,
    path: PathBuf,
}

impl Fixture {
    fn recording(name: &str) -> Self {
        Self { sandbox: Sandbox::new(), path: path_of(name) }
    }

    fn ring_file() -> Self {
        let sandbox = Sandbox::new();
        let path = sandbox.path("fixture.events");
        let packed = fs::read(path_of("ring.events.zst")).unwrap();
        fs::write(&path, zstd::decode_all(&*packed).unwrap()).unwrap();
        Self { sandbox, path }
    }

    /// The ring file and the recording of the same run.
    fn both() -> [Self; 2] {
        [Self::ring_file(), Self::recording("recording.rte")]
    }

    /// The documents that `rte COMMAND --json` prints.
    fn rte(&self, command: &str) -> Vec<Value> {
        let mut arguments = Vec::from_iter(command.split(' '));
        arguments.extend(["--json", self.path.to_str().unwrap()]);
        self.sandbox.rte(&arguments).json_lines()
    }

    /// The one process in the output of `list` or `stack`.
    fn process(&self, command: &str) -> Value {
        self.rte(command)[0]["processes"][0].take()
    }

    /// The payloads of the records that have this name.
    fn values(&self, name: &str) -> Value {
        let records = self.rte("dump").into_iter().filter(|record| record["name"] == name);
        records.filter_map(|record| record.get("value").cloned()).collect()
    }

    /// The finding of `explain --span SPAN` that has this kind of cause.
    fn finding(&self, span: &str, cause: &str) -> Value {
        let report = &self.rte(&format!("explain --span {span}"))[0];
        let mut findings = report["findings"].as_array().unwrap().iter();
        let finding = findings.find(|finding| finding["cause"]["kind"] == cause);
        finding.unwrap_or_else(|| panic!("no `{cause}` in {report:#}")).clone()
    }

    fn records(&self) -> Vec<OwnedRecord> {
        Cursor::open(&self.path).unwrap().follow().map(Result::unwrap).collect()
    }

    fn reader(&self) -> Reader {
        let mut reader = Reader::new();
        reader.add(&self.path).unwrap();
        reader
    }
}

/// The names of the functions in an array of frames.
fn functions(frames: &Value) -> Vec<&str> {
    frames.as_array().unwrap().iter().filter_map(|frame| frame["function"].as_str()).collect()
}

#[test]
fn every_file_opens_whole() {
    let [ring_file, recording] = Fixture::both();
    assert_eq!(ring_file.rte("dump"), recording.rte("dump"));
    let [window, redacted] = ["window.rte", "redacted.rte"].map(Fixture::recording);
    let counts = [ring_file, recording, window, redacted].map(|fixture| {
        let mut cursor = Cursor::open(&fixture.path).unwrap();
        let mut read = 0;
        while let Some(record) = cursor.read().unwrap() {
            record.value().unwrap();
            read += 1;
        }
        assert!(cursor.is_finished() && cursor.warnings().is_empty(), "{:?}", cursor.warnings());
        (read, cursor.lost())
    });
    assert_eq!(counts, [(140, 332), (140, 332), (4, 468), (436, 36)]);
}

#[test]
fn the_recordings_have_every_kind_of_chunk() {
    let kinds = |name| {
        let bytes = fs::read(path_of(name)).unwrap();
        let field = |at: usize| u32::from_le_bytes(*bytes[at..].first_chunk().unwrap());
        let next =
            |&at: &usize| Some(at + 64 + field(at + 8) as usize).filter(|&at| at < bytes.len());
        BTreeSet::from_iter(std::iter::successors(Some(16), next).map(|at| field(at + 4)))
    };
    assert_eq!(kinds("recording.rte"), [1, 2, 3, 5, 6, 7].into());
    assert_eq!(kinds("window.rte"), (1..=7).collect());
}

#[test]
fn the_header_has_the_filter_the_binary_and_a_step_of_utc() {
    for fixture in Fixture::both() {
        let reader = fixture.reader();
        let info = reader.processes()[0].info();
        assert_eq!((&*info.filter.globs, info.filter.is_variable), ("*,-tokio.park", true));
        let binary = info.binary.as_ref().unwrap();
        assert_eq!((binary.path.to_str(), binary.build_id.len()), (Some("/srv/shop"), 20));
        assert_ne!(binary.load_address, 0);

        let switches =
            fixture.records().into_iter().filter(|record| record.name() == "fiber.switch");
        let offsets =
            switches.map(|record| info.utc_ns(record.time_ns()).unwrap() - record.time_ns());
        let [before, after] = Vec::from_iter(offsets)[..] else { panic!("two switches") };
        assert_eq!(((after - before) as f64 / 1e9).round(), 3600.0);
    }
}

#[test]
fn the_catalog_has_ids_units_docs_switches_and_modules() {
    for fixture in Fixture::both() {
        let mut events = fixture.process("list")["events"].take();
        // The program declares the events of all the scenarios.
        events.as_array_mut().unwrap().retain(|event| event["file"] == SOURCE);
        for (name, expected) in [
            ("fiber.switch", json!({"id": true})),
            ("cpu.load", json!({"unit": "ratio", "doc": "Share of one core."})),
            ("db.row", json!({"disabled": true, "enabled": false})),
        ] {
            assert_contains(named(&events, name), &expected);
        }
        let records = fixture.records();
        let batch = records.iter().find(|record| record.name() == "batch").unwrap();
        assert_eq!(batch.as_record().event().module(), "scenario::fixture");
        assert_eq!(fixture.values("plugin.load"), json!([3]));
    }
}

#[test]
fn a_thread_has_a_name_of_over_15_bytes() {
    for fixture in Fixture::both() {
        assert_eq!(
            named(&fixture.rte("dump").into(), "filler")["thread"],
            "a-thread-whose-ring-has-wrapped"
        );
        let threads = &fixture.process("stack")["threads"];
        assert_eq!(threads[1]["thread"], "a-thread-whose-ring-has-wrapped");
    }
}

#[test]
fn payloads_have_reserved_types_serde_values_and_histograms() {
    for fixture in Fixture::both() {
        let reserved = json!({
            "uuid": "67e55044-10b1-426f-9247-bb680e5fe0c8", "date": "2024-02-29",
            "time": "13:45:00.250", "date_time": "2024-02-29T13:45:00.250",
            "timestamp": "2024-02-29T13:45:00.250Z", "zoned": "2024-02-29T13:45:00.250Z[UTC]",
            "duration": "-1.5s", "method": "GET", "status": 404,
        });
        assert_eq!(fixture.values("reserved.types"), json!([reserved]));
        let order = json!({"cents": 350, "email": "a@example.org", "items": ["tea", null]});
        assert_eq!(fixture.values("order.placed")[0]["order"], order);

        let mut expected = Histogram::new();
        (1..=100).for_each(|ns| expected.record(ns));
        let found = fixture.records().iter().find_map(|record| record.decode::<Routing>().unwrap());
        assert_eq!(found.unwrap().0, expected);

        let counters = &fixture.rte("stats")[0]["counters"];
        assert_eq!(named(counters, "cpu.load")["last"], 0.25);
        assert_eq!(named(counters, "gc.pause")["last"], 3_000_000);
    }
}

#[test]
fn spans_have_late_fields_parents_and_close_delays() {
    for fixture in Fixture::both() {
        let cursor = Cursor::open(&fixture.path).unwrap();
        let spans = Vec::from_iter(runtime_events_analysis::spans(cursor).map(Result::unwrap));
        let parses = spans.iter().filter(|span| span.name == "parse" && !span.kept);
        assert_eq!(
            Vec::from_iter(parses.map(|span| span.fields.as_ref().unwrap().json().to_string())),
            [
                r#"{"length":1,"return":7}"#,
                r#"{"length":5,"error":"invalid digit found in string"}"#
            ]
        );
        let request = spans.iter().find(|span| span.name == "http.request").unwrap();
        assert_eq!(request.fields.as_ref().unwrap().get("status").unwrap().as_i128(), Some(200));

        let mut begins = fixture.records();
        begins.retain(|record| record.kind() == RecordKind::Begin);
        let begin = |name| begins.iter().find(|record| record.name() == name).unwrap();
        assert_eq!((begin("upload").parent(), begin("batch").instance()), (Some(1025), Some(1025)));
        assert!(begin("cleanup").is_root());

        let dump = fixture.rte("dump");
        let close = dump.iter().rfind(|record| record["name"] == "batch").unwrap();
        assert!(close["outlived"] == true && number(&close["close_delay_ns"]) > 0, "{close}");
    }
}

#[test]
fn requests_have_trace_context_and_tasks_have_links() {
    for fixture in Fixture::both() {
        let client = json!({"trace_id": TRACE_ID, "span_id": "00f067aa0ba902b7"});
        assert_contains(&fixture.values("http.client"), &json!([client]));
        let server =
            json!({"trace_id": TRACE_ID, "parent_id": "00f067aa0ba902b7", "route": "/item/{id}"});
        assert_contains(&fixture.values("http.request"), &json!([server]));
        let links = json!([
            {"from": 1026, "to": 1027, "kind": "FollowsFrom"},
            {"from": 1029, "to": 1030, "kind": "Spawn"},
            {"from": 1029, "to": 1031, "kind": "Spawn"},
        ]);
        assert_eq!(fixture.values("span.link"), links);
    }
}

#[test]
fn wakes_lead_to_the_holder_and_a_recording_names_their_frames() {
    let kinds = [[json!(null), json!(null)], [json!("mutex"), json!("timer")]];
    for (fixture, [kind, holders_kind]) in Fixture::both().into_iter().zip(kinds) {
        let holder = json!({
            "path": [{"name": "tokio.task"}, {"name": "refresh"}],
            "wait": {"kind": holders_kind},
        });
        let wait = json!({"kind": kind, "ns": 64_600_200, "by": holder});
        assert_contains(&fixture.finding("http.*", "waiting")["cause"]["wait"], &wait);
    }
}

#[test]
fn the_history_has_totals_under_every_kind_of_key() {
    for fixture in Fixture::both() {
        let history = fixture.reader().history(0, HistoryAreas::ALL).unwrap().unwrap();
        assert_eq!(history.key_field, "tenant");
        for (name, kind, key, count, failed) in [
            ("parse", KeyKind::None, "", 3, 2),
            ("bill", KeyKind::Other, "", 6, 0),
            ("batch", KeyKind::OtelName, "nightly", 1, 0),
            ("http.request", KeyKind::Route, "GET /item/{id}", 1, 0),
            ("job", KeyKind::Field, "acme", 10, 0),
        ] {
            let mut all = history.totals().filter(|(event, _)| event.name() == name);
            let (_, totals) =
                all.find(|(_, totals)| totals.key_kind == kind && totals.key == key).expect(name);
            assert_eq!((totals.count, totals.failed), (count, failed), "{name}");
            assert_eq!(totals.buckets.iter().map(|(_, count)| count).sum::<u64>(), count, "{name}");
        }
        let sites = history.totals().filter(|(_, totals)| totals.key_kind == KeyKind::SpawnSite);
        assert_eq!(sites.map(|(_, totals)| totals.count).sum::<u64>(), 6);
    }
}

#[test]
fn the_history_has_incidents_with_their_causes_and_baselines() {
    for fixture in Fixture::both() {
        let holder = json!({"path": [{"name": "restock", "fields": {"shelf": 4}}]});
        let lock = json!({"kept": true, "fields": {"tenant": "acme", "calls": 1}, "cause": {"by": holder}});
        assert_contains(&fixture.finding("job", "lock"), &lock);
        let steps = json!([{"name": "job"}, {"name": "job.step", "calls": 30, "typical_calls": 1}]);
        assert_contains(&fixture.finding("job", "calls"), &json!({"kept": true, "path": steps}));
        let hog = json!({"path": [{"name": "tokio.task"}, {"name": "hog"}], "state": "blocked"});
        assert_contains(
            &fixture.finding("tokio.task", "hog"),
            &json!({"kept": true, "cause": {"by": hog}}),
        );

        let history = fixture.reader().history(0, HistoryAreas::INCIDENTS).unwrap().unwrap();
        let incidents = history.incidents();
        let of =
            |name| incidents.iter().filter(move |incident| incident.steps[0].event.name() == name);
        let failure = of("parse").find(|incident| !incident.around.frames.is_empty()).unwrap();
        assert!(failure.steps[0].failed());
        assert_eq!(failure.around.frames[0].event.name(), "main");
        let mut hops = of("tokio.task").flat_map(|incident| &incident.wake);
        let hop = hops.find(|hop| hop.spans.iter().any(|span| span.event.name() == "refresh"));
        assert_eq!(hop.unwrap().native.len(), 14);
    }
}

#[test]
fn the_history_has_the_open_async_spans() {
    for fixture in Fixture::both() {
        let expected = json!([
            {"name": "session", "instance": 9, "fields": {"user": "ada"}, "kept": true},
            {"name": "idle", "parent": 9, "kept": true},
        ]);
        assert_contains(&fixture.process("stack")["async_spans"], &expected);
    }
}

#[test]
fn a_lock_slot_names_the_holder() {
    for fixture in Fixture::both() {
        let slots = fixture.reader().processes()[0].status().lock_slots;
        let holders = slots.iter().filter(|&&slot| slot != 0).map(|slot| slot & 0x7fff_ffff);
        assert_eq!(Vec::from_iter(holders), [10]);
    }
}

#[test]
fn the_crash_and_the_panic_have_frames_that_a_recording_names() {
    let [in_rings, saved] = Fixture::both().map(|fixture| {
        let process = fixture.process("stack");
        let crash = json!({"signal": "SIGSEGV", "code": 1, "address": 8, "thread": "shop", "certain": true});
        assert_contains(&process["crash"], &crash);
        assert_eq!(fixture.values("rust.panic")[0]["frames"].as_array().unwrap().len(), 22);
        process
    });
    assert_contains(
        &in_rings["crash"]["frames"][0],
        &json!({"binary": "/srv/shop", "address": 3_741_984}),
    );
    assert!(functions(&saved["crash"]["frames"]).contains(&"scenario::fixture::crash"));
    assert!(functions(&saved["panic_frames"]["frames"]).contains(&"scenario::fixture::give_up"));
    assert!(
        saved["crash"]["frames"].as_array().unwrap().iter().any(|frame| frame["inlined"] == true)
    );
}

#[test]
fn a_recording_has_samples_of_running_and_blocked_threads() {
    let fixture = Fixture::recording("recording.rte");
    let sampling = fixture.reader().processes()[0].status().sampling.unwrap();
    assert_eq!((sampling.period_ns, sampling.has_blocked), (9_013_000, true));
    let profile = &fixture.rte("stats")[0]["profile"];
    assert_eq!(profile["samples"], 64);
    let row = |span: &str, state: &str| {
        let mut rows = profile["functions"].as_array().unwrap().iter();
        rows.find(|row| row["span"] == span && row["state"] == state).unwrap()
    };
    assert_contains(
        row("crunch", "running"),
        &json!({"function": "scenario::fixture::compute", "samples": 2}),
    );
    let call = json!({"name": "futex", "kind": "lock", "target": "scenario::fixture::STOCK"});
    assert_contains(row("sync.wait", "blocked"), &json!({"call": call, "line": 67}));
}

#[test]
fn a_prelude_repeats_the_begin_of_an_open_span() {
    let dump = Fixture::recording("window.rte").rte("dump");
    assert_contains(
        &dump[0],
        &json!({"kind": "begin", "name": "main", "time_ns": 56_104_201_863_732_u64}),
    );
    assert_contains(&dump[1], &json!({"kind": "lost", "thread": "shop", "value": 83}));
}

#[test]
fn a_launched_recording_has_its_signal_and_redacted_values() {
    let fixture = Fixture::recording("redacted.rte");
    let process = fixture.process("stack");
    assert_eq!(process["signal"], "SIGSEGV");
    assert_eq!(named(&process["async_spans"], "session")["fields"], json!({"user": "(redacted)"}));
    let placed = &fixture.values("order.placed")[0];
    assert_eq!(placed["order"]["email"], "(redacted)");
    assert_eq!(placed["notes"], json!({"email": "(redacted)", "gift": 2}));
}
