//! Writes a history that has every kind of part, and runs every query on one. The fuzz targets use
//! this module too.

use std::fs::File;
use std::hint::black_box;
use std::io::{Read, Seek, Write};
use std::path::Path;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{future, mem, thread};

use runtime_events::tools::{History, HistoryAreas, Incident, KeptFields, Reader};
use runtime_events::{Error, record, scope, span, spanned};

/// The history's size. A small one is quick to read even if it claims to be full.
pub const BYTES: usize = 256 << 10;

/// Indexes of the history's words in the file header.
pub mod word {
    pub const OFFSET: usize = 384;
    pub const CHECKSUM: usize = 396;
    pub const END: usize = 411;
}

fn sleep(millis: u64) {
    thread::sleep(Duration::from_millis(millis));
}

fn poll(future: Pin<&mut impl Future>) {
    _ = future.poll(&mut Context::from_waker(Waker::noop()));
}

#[span("kept.query", err(Display), fields(sql))]
fn query(sql: &str, millis: u64) -> Result<(), &'static str> {
    sleep(millis);
    Err("timed out")
}

/// A task waits while another one holds its thread, and so gets a culprit.
fn hold_up_a_task(millis: u64) {
    let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
    let waiting = future::poll_fn(|_| polls.next().unwrap());
    let mut victim = pin!(spanned!("kept.victim", fields(millis), waiting));
    poll(victim.as_mut());
    poll(pin!(spanned!("kept.hog", fields(millis), async { sleep(millis) })));
    poll(victim);
}

/// Recording must have started.
pub fn write() {
    for (route, millis) in [("/item/42", 0), ("/search", 1)] {
        let _request = scope!("kept.request", fields(method = "GET", route));
        record!(status = 504_u16);
        // The fields are too long to be kept whole.
        _ = query(&"é".repeat(100), millis);
    }
    let server = scope!("kept.server");
    let child = spanned!("kept.child", fields(peer = "db"), future::pending::<()>());
    let mut hung = Box::pin(spanned!("kept.hung", child));
    poll(hung.as_mut());
    mem::forget(hung);
    drop(server);

    // On a busy machine, a short hold may be too small a part of the task's wait.
    let has_culprit = |_: &u64| {
        let history = read(&runtime_events::path().unwrap()).unwrap().unwrap();
        history.incidents().iter().any(|incident| incident.culprit.is_some())
    };
    (2..12).map(|power| 1 << power).inspect(|&millis| hold_up_a_task(millis)).find(has_culprit);
}

#[track_caller]
pub fn assert_is_whole(path: &Path) {
    let history = read(path).unwrap().unwrap();
    assert!(history.totals().any(|(_, totals)| totals.key == "GET /item/{id}"));
    assert!(history.totals().any(|(_, totals)| totals.failed == 2));
    assert!(history.open_spans().any(|open| open.parent.is_some() && !open.fields.is_empty()));
    assert!(history.open_spans().any(|open| open.sync_parent.is_some()));
    let incidents = history.incidents();
    assert!(incidents.iter().any(|incident| incident.culprit.is_some()));
    assert!(incidents.iter().any(|incident| !incident.around.frames.is_empty()));
    assert!(incidents.iter().flat_map(fields_of).any(|fields| fields.is_cut));
}

fn fields_of(incident: &Incident) -> impl Iterator<Item = &KeptFields> {
    let threads = incident.culprit.iter().map(|(_, thread)| thread).chain([&incident.around]);
    let of_frames = threads.flat_map(|thread| &thread.frames).flat_map(|frame| &frame.fields);
    incident.steps.iter().flat_map(|step| &step.fields).chain(of_frames)
}

/// Decodes all of a history, and asserts what its types promise their users.
fn decode(history: &History) {
    let show = |fields: &KeptFields| _ = black_box(fields.value().map(|value| value.to_string()));
    for (_, totals) in history.totals() {
        assert!(totals.count > 0 && totals.buckets.is_sorted_by(|a, b| a.0 < b.0), "{totals:?}");
        assert!(totals.buckets.iter().all(|&(_, count)| count > 0), "{totals:?}");
    }
    history.open_spans().for_each(|open| open.fields.iter().for_each(show));
    for incident in history.incidents() {
        fields_of(&incident).for_each(show);
        assert!(!incident.steps.is_empty());
        for step in &incident.steps {
            assert!(step.begin_ns <= step.end_ns && step.end_ns <= step.recorded_ns, "{step:?}");
        }
    }
}

/// Runs every query on each history in a file, and returns the first history.
pub fn read(path: &Path) -> Result<Option<History>, Error> {
    let (mut reader, mut first) = (Reader::new(), None);
    reader.add(path)?;
    for filter in ["", "-kept.query,-kept.hog"] {
        reader.filter_histories(filter);
        for process in 0..reader.processes().len() {
            let Some(mut history) = reader.history(process, HistoryAreas::ALL)? else { continue };
            decode(&history);
            first.get_or_insert_with(|| history.clone());
            history.retain_periods(|begin_ns, end_ns| begin_ns < end_ns);
        }
    }
    Ok(first)
}

fn word_in(bytes: &[u8], index: usize) -> u64 {
    u64::from_ne_bytes(*bytes[index * 8..].first_chunk().unwrap())
}

/// The offsets in a ring file of the history's header words, and of its other words in use.
pub fn used_words(file: &[u8]) -> Vec<usize> {
    let areas = word_in(file, word::OFFSET) as usize / 8..file.len() / 8;
    // A zero that follows a word in use is likely to be a field too.
    let used = areas.filter(|&index| word_in(file, index) | word_in(file, index - 1) != 0);
    (word::OFFSET..word::END).chain(used).map(|index| index * 8).collect()
}

/// Makes the checksum match the description of the history in a ring file's header.
pub fn correct_checksum(mut file: &File) {
    let mut header = [0; word::CHECKSUM * 8];
    file.rewind().and_then(|()| file.read_exact(&mut header)).unwrap();
    let words = (word::OFFSET..word::CHECKSUM).map(|index| word_in(&header, index));
    let checksum = words.fold(0, |sum: u64, word| (sum ^ word).wrapping_mul(0x100_0000_01b3));
    file.write_all(&checksum.to_ne_bytes()).unwrap();
}
