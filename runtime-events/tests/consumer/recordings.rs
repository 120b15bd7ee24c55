//! A recording reads as its ring files did.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::task::{Context, Poll, Waker};
use std::{fs, thread};

use runtime_events::tools::{self, Chunk, Encoder, Item, Order, RECORDING_HEADER, Reader};
use runtime_events::{Config, Cursor, ErrorKind, scope, span};

use crate::ocaml::OcamlFile;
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

/// Every kind of record and optional word, on two threads, one of which laps its ring.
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

/// All that a tool can see of an item.
fn describe(item: Item<'_>) -> Option<String> {
    let thread = item.thread();
    let detail = match item {
        Item::Record(it) => format!(
            "{it:?} {:?}",
            (
                [
                    it.duration_ns(),
                    it.poll_ns(),
                    it.instance(),
                    it.busy_ns(),
                    it.polls(),
                    it.parent()
                ],
                [it.truncated(), it.cancelled(), it.is_close(), it.has_payload()],
                (it.event().file(), it.event().line(), it.bytes()),
            )
        ),
        Item::Sync(it) => format!("{} {:?}", it.depth, frames(it.frames)),
        Item::Sample(it) => format!("{:?}", (it.cpu_ns, it.voluntary, it.involuntary)),
        Item::Gap(it) => format!("{:?}", (it.cause, it.records, it.words)),
    };
    Some(format!("{:020} {} {} {} {detail}", item.time_ns(), thread.pid, thread.tid, thread.name))
}

fn frames(frames: &[tools::Frame]) -> Vec<(&str, u64, Option<u64>)> {
    frames.iter().map(|it| (it.event.name(), it.begin_ns, it.instance)).collect()
}

/// The same for a whole reader. Items of one time are sorted, since rings may tie either way.
fn describe_all(reader: &mut Reader) -> Vec<String> {
    let mut lines = collect(reader, Order::ByTime, describe);
    assert!(lines.is_sorted_by_key(|line| &line[..20]) && reader.is_finished());
    lines.sort();
    for index in 0..reader.processes().len() {
        lines.push(format!("{:?}", reader.catalog(index).unwrap()));
        let stacks = reader.stacks(index).unwrap();
        lines.extend(
            stacks
                .iter()
                .map(|it| format!("{} {} {:?}", it.thread.tid, it.depth, frames(&it.frames))),
        );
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

fn save(sources: &[&Path], path: &Path) -> u64 {
    tools::save(&mut reader_of_all(sources), fs::File::create(path).unwrap()).unwrap()
}

/// The chunks of a file's records, one for every `items`, and then its state and an end.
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
    (chunks, [encoder.take_state(&mut reader, [0]).unwrap(), encoder.end().unwrap()])
}

fn file_of(records: &[Chunk], closing: &[Chunk]) -> Vec<u8> {
    let chunks = records.iter().chain(closing).map(Chunk::bytes);
    [&RECORDING_HEADER[..]].into_iter().chain(chunks).collect::<Vec<_>>().concat()
}

#[test]
fn a_recording_of_rust_and_ocaml_reads_as_their_files_do() {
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
fn rotated_files_stand_alone_and_join_again() {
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
fn a_recording_cut_off_anywhere_opens_up_to_its_last_whole_chunk() {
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
fn a_damaged_chunk_costs_that_chunk_and_is_counted() {
    let producer = Producer::run(|| emit_numbers(0..1000));
    let (chunks, closing) = chunks_of(&producer.path(), 300);
    let path = producer.folder.path().join("damaged.rte");
    // In a header, in a body, and in the last body, after which no chunk tells what is missing.
    for (chunk, byte) in [(1, 20), (1, 100), (chunks.len() - 1, 100)] {
        let (mut bytes, offset) =
            (file_of(&chunks, &closing), file_of(&chunks[..chunk], &[]).len());
        bytes[offset + byte] ^= 1;
        fs::write(&path, bytes).unwrap();
        let mut reader = reader_of(&path);
        let is_number = |item: Item<'_>| {
            matches!(item, Item::Record(it) if it.name() == "test.number").then_some(())
        };
        let delivered = collect(&mut reader, Order::ByTime, is_number).len() as u64;
        let lost = chunks[chunk].records();
        assert_eq!((delivered, reader.processes()[0].loss().damaged), (1000 - lost, lost));
        assert!(reader.warnings()[0].to_string().contains(&format!("offset {offset}")));
    }
}

#[test]
fn a_later_version_is_refused_by_name() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, [&RECORDING_HEADER[..8], &7_u64.to_le_bytes()].concat()).unwrap();
    let error = Cursor::open(&file).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("version 7"));
}

/// Checksums stop chance damage, so this changes bodies and then makes the checksums right.
#[test]
fn bodies_of_nonsense_never_panic() {
    let producer = Producer::run(emit_everything);
    let (chunks, [state, _]) = chunks_of(&producer.path(), 150);
    let path = producer.folder.path().join("nonsense.rte");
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
