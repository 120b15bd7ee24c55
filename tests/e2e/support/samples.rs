//! Recordings with stack samples that a test makes up, so that its result does not depend on timing.

use std::fs::File;
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::Arc;

use runtime_events::RecordKind;
use runtime_events::tools::{
    BlockedCall, Code, Item, NativeFrame, NativeModule, NativeStack, Order, Reader, SampledCpu,
    Sampling, StackEnd, StackSample, save,
};

pub const PERIOD_NS: u64 = 1_000_000;
/// How `rte` samples when it has every right.
pub const FULL_SAMPLING: Sampling = Sampling {
    since_ns: 0,
    period_ns: PERIOD_NS,
    cpu: SampledCpu::All,
    has_blocked: true,
    lost: 0,
    late_ns: 0,
    brief_threads: 0,
};

/// A sync span, or one poll of an async span.
#[derive(Clone, Debug)]
pub struct Slice {
    pub name: String,
    pub tid: u32,
    pub thread_name: String,
    pub times: Range<u64>,
}

impl Slice {
    /// Every slice that ended in a ring file, in the order of their ends.
    pub fn all_in(ring_file: &str) -> Vec<Self> {
        let mut slices = Vec::new();
        let read = open(ring_file).poll(Order::ByTime, |item| {
            if let Item::Record(end) = item
                && matches!(end.kind(), RecordKind::End | RecordKind::Suspend)
                && let Some(duration_ns) = end.poll_ns()
            {
                let (name, thread_name) = (end.name().into(), end.thread_name().into());
                let times = end.time_ns() - duration_ns..end.time_ns();
                slices.push(Self { name, tid: end.tid(), thread_name, times });
            }
            ControlFlow::Continue(())
        });
        read.unwrap();
        slices
    }

    /// A sample of the running thread in the middle of each whole period. See [`native_stack`].
    pub fn running(&self, functions: &[&str]) -> Vec<StackSample> {
        let periods = 0..(self.times.end - self.times.start) / PERIOD_NS;
        let stack = native_stack(functions);
        Vec::from_iter(periods.map(|period| StackSample {
            tid: self.tid,
            thread_name: self.thread_name.as_str().into(),
            time_ns: self.times.start + period * PERIOD_NS + PERIOD_NS / 2,
            weight_ns: PERIOD_NS,
            blocked: None,
            stack: Arc::clone(&stack),
        }))
    }

    /// Like [`Self::running`], for a thread that is blocked in a call of this name, kind and target.
    pub fn blocked(&self, call: [&str; 3], functions: &[&str]) -> Vec<StackSample> {
        let [name, kind, target] = call.map(String::from);
        let blocked = Some(Arc::new(BlockedCall { name, kind, target }));
        let block = |sample| StackSample { blocked: blocked.clone(), ..sample };
        self.running(functions).into_iter().map(block).collect()
    }
}

/// A complete stack of these functions, innermost first. The program's own crate is `app`.
pub fn native_stack(functions: &[&str]) -> Arc<NativeStack> {
    let module = Arc::new(NativeModule { path: "/srv/app".into(), build_id: vec![0xab; 20] });
    let frames = functions.iter().map(|&function| NativeFrame {
        function: function.into(),
        module: Arc::clone(&module),
        address: function.bytes().fold(0x1000, |sum, byte| sum * 31 % 0xff_fffb + u64::from(byte)),
        code: match function.split("::").next() {
            Some(NativeFrame::UNKNOWN) => Code::Unknown,
            Some("app") => Code::Own,
            Some("std" | "core" | "alloc") => Code::Standard,
            _ if !function.contains("::") => Code::Standard,
            _ => Code::Dependency,
        },
        ..NativeFrame::default()
    });
    Arc::new(NativeStack { frames: frames.map(Arc::new).collect(), end: StackEnd::Complete })
}

/// Saves a ring file as `rte record --stacks` would have, had it taken these samples.
pub fn save_with_samples(
    ring_file: &str,
    (sampling, mut samples): (Sampling, Vec<StackSample>),
    recording: &Path,
) {
    let mut reader = open(ring_file);
    reader.set_sampling(0, sampling);
    samples.sort_by_key(|sample| sample.time_ns);
    samples.into_iter().for_each(|sample| reader.add_sample(0, sample));
    save(&mut reader, File::create(recording).unwrap()).unwrap();
}

fn open(ring_file: &str) -> Reader {
    let mut reader = Reader::new();
    reader.add(ring_file.as_ref()).unwrap();
    reader
}
