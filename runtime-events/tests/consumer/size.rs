//! Large valid recordings are read whole. Small ones that would need much memory are refused.

use std::fs;
use std::path::PathBuf;

use runtime_events::tools::{self, EventKind, Item, Order, RECORDING_HEADER, Reader, Site};
use runtime_events::{Config, Cursor, ErrorKind, EventPayload, register};

use crate::support::*;

#[derive(EventPayload, Default)]
struct ShardStats {
    requests_total: u64,
    errors_total: u64,
    bytes_received: u64,
    bytes_sent: u64,
    queue_depth: u32,
    open_connections: u32,
    cache_hits: u64,
    cache_misses: u64,
    replication_lag_ms: u32,
    compactions_in_progress: u32,
}

fn saved(producer: &Producer, mut reader: Reader) -> PathBuf {
    let path = producer.folder.path().join("saved.rte");
    tools::save(&mut reader, fs::File::create(&path).unwrap()).unwrap();
    path
}

#[test]
fn a_recording_with_thousands_of_events_is_read_whole() {
    let mut producer = Producer::spawn(|| {
        Config::new().ring_size(4 << 20).start().unwrap();
        for shard in 0..8000 {
            let event = register::<ShardStats>(&format!("shard.{shard}")).unwrap();
            event.write(&ShardStats { requests_total: shard, ..ShardStats::default() });
        }
    });
    producer.finish();
    let reader = reader_of(&producer.path());
    let path = saved(&producer, reader);

    let (mut cursor, mut shard) = (Cursor::open(&path).unwrap(), 0);
    while let Some(record) = cursor.read().unwrap() {
        assert_eq!(record.name(), format!("shard.{shard}"));
        assert!(record.value().unwrap().to_string().contains(&format!("requests_total: {shard},")));
        shard += 1;
    }
    assert_eq!((shard, cursor.lost(), cursor.warnings().len()), (8000, 0, 0));
    let catalog = reader_of(&path).catalog(0).unwrap();
    let shards = catalog.iter().filter(|event| event.name.starts_with("shard."));
    assert_eq!(shards.filter(|event| event.schema.is_some()).count(), 8000);
}

/// A struct of 400 fields without data, in the bytes of docs/formats/payload.md.
fn wide_schema(name: &str) -> Vec<u8> {
    let start = [&[37, name.len() as u8], name.as_bytes(), &[2], &400_u16.to_le_bytes()].concat();
    let field = |number| [&[16], format!("a_long_name_{number:04}").as_bytes(), &[0]].concat();
    start.into_iter().chain((0..400).flat_map(field)).collect()
}

#[test]
fn a_recording_of_a_catalog_that_is_full_of_different_schemas_is_read_whole() {
    let producer = Producer::run(|| {
        for number in 0..1100 {
            let name = format!("wide{number}");
            let site = Site::dynamic(&name, EventKind::Custom, &wide_schema(&name), "", 0);
            tools::emit(site.unwrap(), &());
        }
    });
    let reader = reader_of(&producer.path());
    let path = saved(&producer, reader);
    let mut reader = reader_of(&path);
    let is_wide = |item: Item<'_>| match item {
        Item::Record(record) => {
            record.event().schema().filter(|_| record.name().starts_with("wide")).map(drop)
        }
        _ => None,
    };
    assert_eq!(collect(&mut reader, Order::ByTime, is_wide).len(), 1100);
    assert!(reader.catalog(0).unwrap().len() > 1100 && reader.warnings().is_empty());
}

#[test]
#[cfg(unix)]
fn processes_that_share_their_events_keep_their_own_records() {
    let producer = Producer::run(|| emit_numbers(0..5));
    let copy = producer.folder.path().join("copy");
    let mut reader = reader_of(&producer.path());
    assert!(
        std::process::Command::new("cp")
            .args([&producer.path(), &copy])
            .status()
            .unwrap()
            .success()
    );
    reader.add(&copy).unwrap();
    let path = saved(&producer, reader);
    let mut processes = collect(&mut reader_of(&path), Order::ByTime, |item| match item {
        Item::Record(record) if record.name() == "test.number" => Some(item.thread().process),
        _ => None,
    });
    processes.sort_unstable();
    assert_eq!(processes, [[0; 5], [1; 5]].concat());
}

/// A chunk of records with valid checksums, whatever its body.
fn chunk(sequence: u64, body: &[u8], declared_bytes: usize) -> Vec<u8> {
    let stored = zstd::bulk::compress(body, 5).unwrap();
    let mut header = b"RTEC".to_vec();
    header.extend([1, stored.len() as u32, declared_bytes as u32].map(u32::to_le_bytes).concat());
    header.extend([7, sequence, 0, 0, 0].map(u64::to_le_bytes).concat());
    header.extend(crc32fast::hash(&stored).to_le_bytes());
    header.extend(crc32fast::hash(&header).to_le_bytes());
    [header, stored].concat()
}

fn error_of(chunks: &[Vec<u8>]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, [&RECORDING_HEADER[..], &chunks.concat()].concat()).unwrap();
    assert!(fs::metadata(&file).unwrap().len() < 32 << 10);
    let error = Cursor::open(&file).and_then(|mut cursor| cursor.read().map(drop)).unwrap_err();
    assert!(error.kind() == ErrorKind::LimitReached && !error.to_string().contains("damaged"));
    error.to_string()
}

#[test]
fn a_small_recording_that_declares_too_much_is_refused_with_the_limit() {
    let one_process = [&[1, 13][..], &[0; 13]].concat();
    let event = |line: u8| [9, 0, 0, 1, b'e', 0, 0, line, 0, 0];
    let events = [vec![0x80, 0x80, 4], [event(1), event(2)].concat().repeat(1 << 15)].concat();
    let body = [one_process, events, vec![0; 5]].concat();
    let chunks: Vec<_> = (0..8).map(|sequence| chunk(sequence, &body, body.len())).collect();
    assert!(error_of(&chunks).contains("limit of 128 MiB"));
    assert!(error_of(&[chunk(0, &[], 1 << 30)]).contains("limit of 32 MiB"));
}
