//! Reading a recording gives the same items as reading the ring files that it was made from.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::task::{Context, Poll, Waker};
use std::{fs, thread};

use runtime_events::tools::{self, Chunk, Encoder, Item, Order, RECORDING_HEADER, Reader};
use runtime_events::{Config, Cursor, ErrorKind, scope, span};

use crate::ocaml::OcamlFile;
use crate::random::Random;
use crate::support::*;

#[runtime_events::event("test.pair")]
struct Pair {
    first: i64,
    second: u64,
}

#[span("test.task")]
async fn task() {
    let mut is_ready = false;
    std::future::poll_fn(|_| {
        if std::mem::replace(&mut is_ready, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

/// Emits every kind of record and optional word, on two threads. One thread's ring wraps around.
fn emit_everything() {
    std::mem::forget(scope!("test.open"));
    thread::spawn(|| emit_mixture(2000)).join().unwrap();
    for polls in [1, 2] {
        let mut task = std::pin::pin!(task());
        (0..polls).for_each(|_| _ = task.as_mut().poll(&mut Context::from_waker(Waker::noop())));
    }
    let (first, second) = (scope!("test.first"), scope!("test.second"));
    thread::sleep(std::time::Duration::from_millis(2));
    drop((first, second));
    Note { number: 0, text: &"x".repeat(5000) }.emit();
    for number in [5, -5, i64::MIN] {
        Pair { first: number, second: 1 }.emit();
    }
    runtime_events::runtime::alloc(3);
    runtime_events::runtime::alloc_flush();
    emit_mixture(50);
}

/// Formats everything that a reader exposes about an item.
fn describe(item: Item<'_>) -> Option<String> {
    let thread = item.thread();
    let detail = match item {
        Item::Record(record) => {
            let times = [record.duration_ns(), record.poll_ns(), record.busy_ns()];
            let task = [record.instance(), record.polls(), record.parent()];
            let flags =
                [record.truncated(), record.cancelled(), record.is_close(), record.has_payload()];
            let location = (record.event().file(), record.event().line());
            format!("{record:?} {:?}", (times, task, flags, location, record.bytes()))
        }
        Item::Sync(sync) => format!("{} {:?}", sync.depth, frames(sync.frames)),
        Item::CpuSample(cpu) => format!("{:?}", (cpu.cpu_ns, cpu.voluntary, cpu.involuntary)),
        Item::Gap(gap) => format!("{:?}", (gap.cause, gap.records, gap.words)),
        other => panic!("this test does not compare {other:?}"),
    };
    Some(format!("{:020} {} {} {} {detail}", item.time_ns(), thread.pid, thread.tid, thread.name))
}

fn frames(frames: &[tools::Frame]) -> Vec<(&str, u64, Option<u64>)> {
    frames.iter().map(|frame| (frame.event.name(), frame.begin_ns, frame.instance)).collect()
}

/// Formats all items and process state. Sorts items with equal timestamps, whose order may vary.
fn describe_all(reader: &mut Reader) -> Vec<String> {
    let mut lines = collect(reader, Order::ByTime, describe);
    assert!(lines.is_sorted_by_key(|line| &line[..20]) && reader.is_finished());
    lines.sort();
    for index in 0..reader.processes().len() {
        lines.push(format!("{:?}", reader.catalog(index).unwrap()));
        for stack in reader.stacks(index).unwrap() {
            lines.push(format!("{} {} {:?}", stack.thread.tid, stack.depth, frames(&stack.frames)));
        }
        let process = &reader.processes()[index];
        let info = tools::ProcessInfo {
            path: PathBuf::new(),
            recorded: false,
            ..(**process.info()).clone()
        };
        let status = tools::Status { observed_ns: 0, ..process.status() };
        lines.push(format!("{info:?} {status:?} {:?}", process.loss()));
    }
    lines
}

fn reader_of_all(paths: &[&Path]) -> Reader {
    let mut reader = Reader::new();
    paths.iter().for_each(|path| reader.add(path).unwrap());
    reader
}

fn save(inputs: &[&Path], path: &Path) -> u64 {
    tools::save(&mut reader_of_all(inputs), fs::File::create(path).unwrap()).unwrap()
}

/// Encodes a ring file as chunks of `items` items each. Also returns the state and end chunks.
fn chunks_of(path: &Path, items: usize) -> (Vec<Chunk>, [Chunk; 2]) {
    let (mut reader, mut encoder) = (reader_of(path), Encoder::new().unwrap());
    let (mut chunks, mut count) = (Vec::new(), 0);
    let sink = |item: Item<'_>| {
        encoder.push(&item);
        count += 1;
        if count % items == 0 {
            chunks.extend(encoder.take_records().unwrap());
        }
        ControlFlow::Continue(())
    };
    reader.poll(Order::ByBlock, sink).unwrap();
    chunks.extend(encoder.take_records().unwrap());
    (chunks, [encoder.take_state(&mut reader, [0], None).unwrap(), encoder.end().unwrap()])
}

fn file_of(records: &[Chunk], closing: &[Chunk]) -> Vec<u8> {
    let chunks = records.iter().chain(closing).map(Chunk::bytes);
    [&RECORDING_HEADER[..]].into_iter().chain(chunks).collect::<Vec<_>>().concat()
}

#[test]
fn a_recording_of_rust_and_ocaml_matches_their_ring_files() {
    let producer = Producer::run(emit_everything);
    let (rust, ocaml) = (producer.path(), producer.folder.path().join("ocaml"));
    let mut file = OcamlFile::create(&ocaml);
    (0..20).for_each(|round| file.minor_collection(10, round * 100));
    let recording = producer.folder.path().join("all.rte");
    save(&[&rust, &ocaml], &recording);

    let live = describe_all(&mut reader_of_all(&[&rust, &ocaml]));
    for expected in ["Suspend", "Resume", "BeforeAttach", "test.open", "Alloc", "\"minor\""] {
        assert!(live.iter().any(|line| line.contains(expected)), "{expected}");
    }
    let mut reader = reader_of(&recording);
    let recorded = describe_all(&mut reader);
    live.iter().zip(&recorded).for_each(|(live, recorded)| assert_eq!(live, recorded));
    assert_eq!((live.len(), reader.warnings().len()), (recorded.len(), 0));

    let again = producer.folder.path().join("again.rte");
    save(&[&recording], &again);
    assert!(describe_all(&mut reader_of(&again)) == live);
}

#[test]
fn a_long_recording_is_small_and_a_cursor_reads_it_all() {
    let mut producer = Producer::spawn(|| {
        Config::new().ring_size(16 << 20).start().unwrap();
        emit_mixture(40_000);
    });
    producer.finish();
    let recording = producer.folder.path().join("long.rte");
    assert_eq!(save(&[&producer.path()], &recording), 320_000);
    assert!(fs::metadata(&recording).unwrap().len() < 5 * 320_000);

    let (mut cursor, mut notes) = (Cursor::open(&recording).unwrap(), 0);
    while let Some(record) = cursor.read().unwrap() {
        if let Some(note) = record.decode::<Note<'_>>().unwrap() {
            assert_eq!((note.number, note.text.len() as u64), (notes, notes % 17));
            notes += 1;
        }
    }
    assert!(notes == 40_000 && cursor.lost() == 0 && cursor.is_finished());
}

#[test]
fn rotated_recordings_can_be_read_alone_or_together() {
    let producer = Producer::run(crate::tools::emit_interleaved);
    let live = describe_all(&mut reader_of(&producer.path()));
    let (chunks, closing) = chunks_of(&producer.path(), 100);
    let [early, late] = ["early.rte", "late.rte"].map(|name| producer.folder.path().join(name));
    fs::write(&early, file_of(&chunks[..20], &closing)).unwrap();
    fs::write(&late, file_of(&chunks[15..], &closing)).unwrap();

    let mut cursor = Cursor::open(&late).unwrap();
    let delivered = read_numbers(&mut cursor).len() as u64;
    assert_eq!(delivered, chunks[15..].iter().map(Chunk::records).sum::<u64>());
    assert_eq!(delivered + cursor.lost(), 3000);
    assert!(describe_all(&mut reader_of_all(&[&late, &early])) == live);
}

#[test]
fn a_truncated_recording_is_read_up_to_its_last_whole_chunk() {
    let producer = Producer::run(|| emit_numbers(0..300));
    let (chunks, closing) = chunks_of(&producer.path(), 100);
    let (whole, path) = (file_of(&chunks, &closing), producer.folder.path().join("cut.rte"));
    for len in (8..whole.len()).step_by(7) {
        fs::write(&path, &whole[..len]).unwrap();
        let kept = (0..=chunks.len()).rfind(|&kept| file_of(&chunks[..kept], &[]).len() <= len);
        let records: u64 = chunks[..kept.unwrap_or(0)].iter().map(Chunk::records).sum();
        let mut cursor = Cursor::open(&path).unwrap();
        assert_eq!(read_numbers(&mut cursor), (0..records).collect::<Vec<_>>());
        assert!(cursor.warnings()[0].to_string().contains("cut off") && cursor.is_finished());
    }
}

#[test]
fn only_the_damaged_chunk_is_lost_and_its_records_are_counted() {
    let producer = Producer::run(|| emit_numbers(0..1000));
    let (chunks, closing) = chunks_of(&producer.path(), 300);
    let path = producer.folder.path().join("damaged.rte");
    // Damage a header, a body, and the last body, where no later chunk reveals the loss.
    for (chunk, byte) in [(1, 20), (1, 100), (chunks.len() - 1, 100)] {
        let (mut bytes, offset) =
            (file_of(&chunks, &closing), file_of(&chunks[..chunk], &[]).len());
        bytes[offset + byte] ^= 1;
        fs::write(&path, bytes).unwrap();
        let mut reader = reader_of(&path);
        let is_number = |item: Item<'_>| {
            matches!(item, Item::Record(record) if record.name() == "test.number").then_some(())
        };
        let delivered = collect(&mut reader, Order::ByTime, is_number).len() as u64;
        let lost = chunks[chunk].records();
        assert_eq!((delivered, reader.processes()[0].loss().damaged), (1000 - lost, lost));
        assert!(reader.warnings()[0].to_string().contains(&format!("offset {offset}")));
    }
}

#[test]
fn unpacking_ahead_gives_the_same_items_and_warnings_in_the_same_order() {
    let producer = Producer::run(emit_everything);
    let (chunks, closing) = chunks_of(&producer.path(), 100);
    let (mut bytes, path) = (file_of(&chunks, &closing), producer.folder.path().join("ahead.rte"));
    for damaged in [2, 3, 6] {
        bytes[file_of(&chunks[..=damaged], &[]).len() - 1] ^= 1;
    }
    fs::write(&path, bytes).unwrap();
    let (plain, mut ahead) = (reader_of(&path), reader_of(&path));
    ahead.unpack_ahead();
    let [plain, ahead] = [plain, ahead].map(|mut reader| {
        let items = collect(&mut reader, Order::ByTime, describe);
        (items, Vec::from_iter(reader.warnings().iter().map(ToString::to_string)))
    });
    assert!(plain.0.len() > 500 && plain.1[0].contains("checksum"), "{:?}", plain.1);
    assert_eq!(plain, ahead);
}

#[test]
fn a_flipped_bit_in_any_header_is_reported_and_loses_no_record_in_silence() {
    let producer = Producer::run(|| emit_numbers(0..20));
    let (chunks, closing) = chunks_of(&producer.path(), 15);
    let (whole, path) = (file_of(&chunks, &closing), producer.folder.path().join("flipped.rte"));
    let chunk_headers = (0..=chunks.len()).flat_map(|before| {
        let start = file_of(&chunks[..before], &[]).len();
        start..start + 64
    });
    for byte in (0..RECORDING_HEADER.len()).chain(chunk_headers) {
        for bit in 0..8 {
            let mut bytes = whole.clone();
            bytes[byte] ^= 1 << bit;
            fs::write(&path, bytes).unwrap();
            let report = Cursor::open(&path).map(|mut cursor| {
                let records = read_numbers(&mut cursor).len();
                assert!(records == 20 || cursor.lost() > 0, "byte {byte}, bit {bit}");
                cursor.warnings()[0].to_string()
            });
            let report = report.unwrap_or_else(|error| error.to_string());
            assert!(report.contains("damaged"), "byte {byte}, bit {bit}: {report}");
        }
    }
}

#[test]
fn a_newer_format_version_is_rejected_and_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, [&RECORDING_HEADER[..8], &7_u64.to_le_bytes()].concat()).unwrap();
    let error = Cursor::open(&file).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("version 7"));
}

/// Checksums would catch random damage, so this test recomputes them after changing a body.
#[test]
fn corrupt_bodies_with_valid_checksums_never_panic() {
    let producer = Producer::run(emit_everything);
    let (chunks, [state, _]) = chunks_of(&producer.path(), 150);
    let path = producer.folder.path().join("corrupt.rte");
    let (mut random, mut with_records) = (Random(3), 0);
    for round in 0..1000 {
        let chunk =
            [&chunks[0], &chunks[chunks.len() - 1], &chunks[chunks.len() - 3], &state][round % 4];
        let (header, stored) = chunk.bytes().split_at(64);
        let mut body = zstd::decode_all(stored).unwrap();
        for _ in 0..=random.below(3) {
            let at = random.below(body.len() as u64) as usize;
            body[at] = [body[at] ^ 1 << random.below(8), 0xff, 0][random.below(3) as usize];
        }
        let (mut header, stored) = (header.to_vec(), zstd::bulk::compress(&body, 1).unwrap());
        header[8..12].copy_from_slice(&(stored.len() as u32).to_le_bytes());
        header[56..60].copy_from_slice(&crc32fast::hash(&stored).to_le_bytes());
        let checksum = crc32fast::hash(&header[..60]);
        header[60..].copy_from_slice(&checksum.to_le_bytes());
        fs::write(&path, [&RECORDING_HEADER[..], &header, &stored].concat()).unwrap();
        with_records += usize::from(read_everything(&path).unwrap() > 0);
    }
    assert!((100..750).contains(&with_records), "{with_records}");
}
