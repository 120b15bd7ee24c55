//! What a cursor delivers.

use std::thread;

use runtime_events::runtime::{self, Counter, Phase};
use runtime_events::tools;
use runtime_events::{Cursor, ErrorKind, EventPayload, RecordKind, Span, Value, event, events};

use crate::support::{Note, Number, Producer, checkpoint, emit_numbers, read_numbers};

#[derive(EventPayload, Debug, PartialEq)]
pub struct Histogram {
    buckets: Vec<u32>,
}

#[events]
mod http {
    use runtime_events::event;

    #[event("http.cache-miss")]
    pub struct CacheMiss;
    #[event("http.request")]
    pub struct Request(pub i64);
    #[event("http.done")]
    pub struct Done<'a> {
        pub status: u16,
        pub path: &'a str,
    }
    #[event("http.times")]
    pub struct Times(pub super::Histogram);
    #[event("db.query", span)]
    pub struct Query<'a> {
        pub table: &'a str,
    }
}

#[test]
fn records_of_each_kind_decode_as_tags_and_values() {
    let producer = Producer::run(|| {
        http::CacheMiss.emit();
        http::Request(-404).emit();
        drop(http::Query { table: "users" }.enter());
        http::Done { status: 200, path: "/a" }.emit();
        http::Times(Histogram { buckets: vec![1, 2] }).emit();
        Number(u64::MAX).emit();
    });
    let (mut cursor, mut seen) = (producer.cursor(), Vec::new());
    let mut begin_ns = 0;
    while let Some(record) = cursor.read().unwrap() {
        assert_eq!(record.pid(), producer.pid());
        seen.push(match record.decode::<http::Tag>().unwrap() {
            Some(http::Tag::CacheMiss(_)) => "miss".to_owned(),
            Some(http::Tag::Request(request)) => format!("{} {:?}", request.0, record.int()),
            Some(http::Tag::Query(Span::Begin(query))) => {
                begin_ns = record.time_ns();
                query.table.to_owned()
            }
            Some(http::Tag::Query(_)) => {
                assert_eq!(record.duration_ns(), Some(record.time_ns() - begin_ns));
                record.kind().name().to_owned()
            }
            Some(http::Tag::Done(done)) => format!("{} {}", done.status, done.path),
            Some(_) => format!("{:?}", record.payload::<Histogram>().unwrap().unwrap().buckets),
            None => format!("{} {}", record.name(), record.value().unwrap()),
        });
    }
    let last = format!("test.number {}", u64::MAX);
    assert_eq!(seen, ["miss", "-404 Some(-404)", "users", "end", "200 /a", "[1, 2]", &last]);
    assert_eq!(cursor.lost(), 0);
    assert!(cursor.is_finished());
}

#[test]
fn a_type_mismatch_names_the_event_and_reading_continues() {
    #[event("test.note")]
    #[derive(Debug)]
    struct Wrong {
        number: String,
    }
    #[event("test.number", span)]
    #[derive(Debug)]
    struct NoSpan;

    let producer = Producer::run(|| {
        Note { number: 1, text: "a" }.emit();
        Number(2).emit();
    });
    let mut cursor = producer.cursor();
    let error = cursor.read().unwrap().unwrap().decode::<Wrong>().unwrap_err().to_string();
    assert!(error.contains("`test.note`") && error.contains("`number`"), "{error}");
    let record = cursor.read().unwrap().unwrap();
    let error = record.decode::<NoSpan>().unwrap_err().to_string();
    assert!(error.contains("declares a span, but the recorded event is not one"), "{error}");
    assert_eq!(record.decode::<Number>().unwrap().unwrap().0, 2);
}

#[test]
fn two_types_with_one_name_never_decode_as_each_other() {
    #[event("test.twice")]
    struct Short {
        first: u8,
    }
    #[event("test.twice")]
    struct Long {
        first: u8,
        second: Option<u8>,
    }

    let producer = Producer::run(|| {
        Short { first: 1 }.emit();
        Long { first: 2, second: None }.emit();
    });
    let (mut cursor, mut decodes) = (producer.cursor(), Vec::new());
    while let Some(record) = cursor.read().unwrap() {
        decodes.push((record.decode::<Short>().is_ok(), record.decode::<Long>().is_ok()));
    }
    assert_eq!(decodes, [(true, false), (false, true)]);
}

#[test]
fn ocaml_runtime_events_are_read_by_name() {
    let producer = Producer::run(|| {
        runtime::begin(Phase::Minor);
        runtime::counter(Counter::MinorPromoted, 7);
        runtime::end(Phase::Minor);
        runtime::alloc(2);
        runtime::alloc_flush();
    });
    let (mut cursor, mut seen) = (producer.cursor(), Vec::new());
    while let Some(record) = cursor.read().unwrap() {
        seen.push(format!("{} {}", record.kind().name(), record.name()));
        match record.value().unwrap() {
            Value::Sequence(buckets) => {
                assert_eq!((buckets.len(), buckets[2].as_i128()), (20, Some(1)))
            }
            value => assert_eq!(value.as_i128(), (record.kind() == RecordKind::Int).then_some(7)),
        }
    }
    assert_eq!(seen, ["begin minor", "int minor_promoted", "end minor", "alloc alloc"]);
}

#[test]
fn lifecycle_records_are_delivered_only_on_request() {
    let producer = Producer::run(|| Number(1).emit());
    assert_eq!(read_numbers(&mut producer.cursor()), [1]);
    let (mut cursor, mut names) = (producer.cursor(), Vec::new());
    cursor.include_lifecycle(true);
    while let Some(record) = cursor.read().unwrap() {
        record.value().unwrap();
        names.push(record.name().to_owned());
    }
    for name in ["ring_start", "test.number", "ring_stop"] {
        assert!(names.contains(&name.to_owned()), "{name} in {names:?}");
    }
}

#[test]
fn in_process_cursors_are_independent_and_report_thread_names() {
    Producer::run(|| {
        let (mut early, mut late) = (Cursor::current().unwrap(), Cursor::current().unwrap());
        emit_numbers(0..3);
        assert_eq!(read_numbers(&mut early), [0, 1, 2]);
        let worker = thread::Builder::new().name("worker".into()).spawn(|| Number(3).emit());
        worker.unwrap().join().unwrap();
        assert_eq!(early.read().unwrap().unwrap().thread_name(), "worker");
        assert_eq!(read_numbers(&mut late).len(), 4);
        assert!(!early.is_finished());
    });
}

#[test]
fn a_process_that_is_not_recording_has_no_cursor() {
    let program = || {
        assert_eq!(Cursor::current().unwrap_err().kind(), ErrorKind::NotStarted);
        checkpoint();
    };
    // `attach` would also find a file that an earlier process left behind, so avoid such pids.
    let has_unused_pid = |producer: &Producer| {
        let files = tools::files_in(&tools::default_folder()).unwrap_or_default();
        !files.iter().any(|file| file.to_string_lossy().contains(&format!("/{}.", producer.pid())))
    };
    let mut producer = (0..1000).map(|_| Producer::spawn(program)).find(has_unused_pid).unwrap();
    producer.wait_for_checkpoint();
    let error = Cursor::attach(producer.pid()).unwrap_err().to_string();
    assert!(error.contains("it is not recording"), "{error}");
    producer.wait_without_reaping();
    // Only on Unix can the reader see that a process has exited before it is reaped.
    let ended = cfg!(unix).then(|| producer.pid());
    for pid in ended.into_iter().chain([i32::MAX as u32]) {
        let error = Cursor::attach(pid).unwrap_err().to_string();
        assert!(error.contains("no such process"), "{error}");
    }
    producer.finish();
}

#[test]
#[cfg(target_os = "linux")]
fn attach_finds_the_file_in_any_folder_even_after_it_is_removed() {
    let mut producer = Producer::start(|| {
        Number(1).emit();
        checkpoint();
        Number(2).emit();
    });
    let mut cursor = Cursor::attach(producer.pid()).unwrap();
    assert_eq!(read_numbers(&mut cursor), [1]);
    assert!(!cursor.is_finished());

    std::fs::remove_file(producer.path()).unwrap();
    let mut second = Cursor::attach(producer.pid()).unwrap();
    producer.finish();
    assert!(!cursor.is_finished(), "a record is still unread");
    assert_eq!(read_numbers(&mut cursor), [2]);
    assert!(cursor.is_finished());
    assert_eq!(read_numbers(&mut second), [1, 2]);
}

#[test]
#[cfg(not(feature = "recordings"))]
fn a_recording_needs_the_feature() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, b"\x89RTE\r\n\x1a\n\x01\0\0\0\0\0\0\0").unwrap();
    let error = Cursor::open(&file).unwrap_err();
    assert!(error.to_string().contains("feature `recordings`"), "{error}");
}
