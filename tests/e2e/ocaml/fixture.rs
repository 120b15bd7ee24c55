//! Reads a ring file from OCaml 5.3, and variants of it that imitate other versions.

use runtime_events::payload::{Decoder, Encoder, Type};
use runtime_events::{Cursor, DecodeError, EventPayload, RecordKind, Span, events};
use serde_json::{Value, json};

use crate::support::{OcamlFixture, Sandbox, TypeAndId, named, number};

pub const SKIPPED: TypeAndId = (0, 0);
pub const BEGIN: u64 = 2;
pub const END: u64 = 3;
pub const COUNTER: u64 = 4;
pub const EXPLICIT_GC_MINOR: u64 = 2;

/// The counterpart of `rgb` in `programs/producer.ml`.
#[derive(Debug, PartialEq)]
pub struct Rgb(pub [u8; 3]);

impl EventPayload for Rgb {
    type Of<'a> = Self;
    const TYPE: Type = Type::opaque("Rgb");

    fn encode(&self, out: &mut Encoder<'_>) {
        out.opaque(|bytes| bytes.write_all(&self.0));
    }

    fn decode(input: &mut Decoder<'_, '_>) -> Result<Self, DecodeError> {
        input.opaque()?.try_into().map(Self).map_err(DecodeError::custom)
    }
}

#[events]
mod ml {
    use runtime_events::event;

    #[event("ml.tick")]
    pub struct Tick;
    #[event("ml.number")]
    pub struct Number(pub i64);
    #[event("ml.colour")]
    pub struct Colour(pub super::Rgb);
    #[event("ml.work", span)]
    pub struct Work;
}

/// Reads the available user events as Rust types, and describes them, grouped by domain.
pub fn user_events(cursor: &mut Cursor) -> Vec<String> {
    let mut events = Vec::new();
    while let Some(record) = cursor.read().unwrap() {
        let text = match record.decode::<ml::Tag>().unwrap() {
            Some(ml::Tag::Tick(_)) => "tick".into(),
            Some(ml::Tag::Number(ml::Number(number))) => number.to_string(),
            Some(ml::Tag::Colour(ml::Colour(rgb))) => format!("{rgb:?}"),
            Some(ml::Tag::Work(Span::Begin(_))) => "begin".into(),
            Some(ml::Tag::Work(_)) => format!("end, timed: {}", record.duration_ns().is_some()),
            None => continue,
        };
        events.push((record.tid(), text));
    }
    events.sort_by_key(|&(domain, _)| domain);
    events.into_iter().map(|(domain, text)| format!("{domain}: {text}")).collect()
}

/// The fixture with OCaml 5.2's numbering, which lacks the four `Gc.Memprof` phases and the
/// counters of major slices.
pub fn as_in_5_2() -> OcamlFixture {
    const INSERTED: [u64; 4] = [9, 13, 14, 37];
    OcamlFixture::load().relabelled(|(ty, id)| match ty {
        BEGIN | END if INSERTED.contains(&id) => SKIPPED,
        BEGIN | END => (ty, id - INSERTED.iter().filter(|&&new| new < id).count() as u64),
        COUNTER if id >= 17 => SKIPPED,
        _ => (ty, id),
    })
}

pub fn dump(sandbox: &Sandbox, fixture: &OcamlFixture, flags: &[&str]) -> (Vec<Value>, String) {
    let run = sandbox.rte(&[&["dump", "--json", &fixture.save(sandbox)], flags].concat());
    (run.json_lines(), run.stderr)
}

fn phases(lines: &[Value]) -> Vec<&str> {
    let begins = lines.iter().filter(|line| line["kind"] == "begin");
    begins
        .map(|line| line["name"].as_str().unwrap())
        .filter(|name| !name.contains("memprof"))
        .collect()
}

#[test]
fn a_cursor_decodes_user_events_as_rust_types() {
    let sandbox = Sandbox::new();
    let mut cursor = Cursor::open(OcamlFixture::load().save(&sandbox)).unwrap();
    let expected =
        ["0: tick", "0: -7", "0: Rgb([255, 128, 0])", "0: begin", "0: end, timed: true", "1: 1"];
    assert_eq!(user_events(&mut cursor), expected);
    assert!(cursor.is_finished() && cursor.lost_words() == 0);
}

#[test]
fn a_derived_type_is_refused_since_the_file_has_no_schema() {
    #[runtime_events::event("ml.colour")]
    #[derive(Debug)]
    struct Colour {
        red: u8,
        green: u8,
        blue: u8,
    }

    let sandbox = Sandbox::new();
    let mut cursor = Cursor::open(OcamlFixture::load().save(&sandbox)).unwrap();
    loop {
        let record = cursor.read().unwrap().expect("there is a custom record");
        if record.kind() == RecordKind::Custom {
            assert_eq!(record.bytes(), [255, 128, 0]);
            let error = record.decode::<Colour>().unwrap_err().to_string();
            return assert!(error.contains("ml.colour") && error.contains("opaque"), "{error}");
        }
    }
}

#[test]
fn dump_names_everything_and_is_in_time_order() {
    let (lines, stderr) = dump(&Sandbox::new(), &OcamlFixture::load(), &[]);
    assert_eq!(stderr, "");
    assert!(lines.is_sorted_by_key(|line| number(&line["time_ns"])));
    assert!(lines.iter().all(|line| !line["name"].as_str().unwrap().contains('#')));
    assert_eq!(phases(&lines)[..4], ["ml.work", "explicit_gc_minor", "stw_leader", "minor"]);
    let lines = Value::from(lines);
    assert_eq!(named(&lines, "ml.colour")["value"], json!([255, 128, 0]));
    assert_eq!(named(&lines, "minor_promoted")["kind"], "int");
    let spawn = named(&lines, "domain_spawn");
    assert_eq!((&spawn["tid"], &spawn["thread"]), (&json!(1), &json!("domain 1")));
}

#[test]
fn the_older_numbering_is_detected_and_can_be_overridden() {
    let sandbox = Sandbox::new();
    let (new, _) = dump(&sandbox, &OcamlFixture::load(), &[]);
    let (old, stderr) = dump(&sandbox, &as_in_5_2(), &[]);
    assert_eq!((phases(&old), &*stderr), (phases(&new), ""));
    let (misread, _) = dump(&sandbox, &as_in_5_2(), &["--ocaml", "5.3"]);
    assert_eq!(phases(&misread)[3], "major_mark");
}

#[test]
fn without_evidence_of_the_numbering_phases_stay_numbers() {
    let sandbox = Sandbox::new();
    let no_evidence = as_in_5_2().relabelled(|label| match label {
        (BEGIN | END, EXPLICIT_GC_MINOR | 10) => label,
        (BEGIN | END | COUNTER, _) => SKIPPED,
        _ => label,
    });
    let (lines, stderr) = dump(&sandbox, &no_evidence, &[]);
    assert_eq!(phases(&lines)[1..3], ["explicit_gc_minor", "phase#10"]);
    assert!(stderr.contains("--ocaml 5.2"), "{stderr}");
    let (lines, stderr) = dump(&sandbox, &no_evidence, &["--ocaml", "5.2.1"]);
    assert_eq!((phases(&lines)[2], &*stderr), ("minor", ""));
}

#[test]
fn unknown_ids_show_by_number() {
    let later = OcamlFixture::load().relabelled(|label| match label {
        (ty @ (BEGIN | END), EXPLICIT_GC_MINOR) => (ty, 57),
        (COUNTER, 4) => (COUNTER, 8191),
        (1, 6) => (1, 9),
        other => other,
    });
    let lines = Value::from(dump(&Sandbox::new(), &later, &[]).0);
    let kinds =
        ["phase#57", "counter#8191", "lifecycle#9"].map(|name| &named(&lines, name)["kind"]);
    assert_eq!(kinds, ["begin", "int", "lifecycle"]);
}

#[test]
fn an_unknown_version_is_refused_and_named_in_the_error() {
    let (sandbox, mut later) = (Sandbox::new(), OcamlFixture::load());
    later.0[0] = 2;
    sandbox.rte(&["dump", &later.save(&sandbox)]).assert_error(1, &["version 2"]);
}

#[test]
fn loss_is_in_words_and_an_end_is_not_paired_across_it() {
    let sandbox = Sandbox::new();
    let (lapped, words) = OcamlFixture::load().overwritten_through((BEGIN, EXPLICIT_GC_MINOR));
    let (lines, stderr) = dump(&sandbox, &lapped, &[]);
    assert!(stderr.contains(&format!("{words} words")), "{stderr}");
    let lines = Value::from(lines);
    assert_eq!((&lines[0]["value"], &lines[0]["unit"]), (&json!(words), &json!("words")));
    assert_eq!(named(&lines, "ml.work").get("duration_ns"), None);

    let mut cursor = Cursor::open(lapped.save(&sandbox)).unwrap();
    assert_eq!(user_events(&mut cursor), ["0: end, timed: false", "1: 1"]);
    assert_eq!((cursor.lost(), cursor.lost_words()), (0, words));
}
