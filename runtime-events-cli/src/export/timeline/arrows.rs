//! Finds the two ends of each arrow: a spawn, a wake, a `follows_from`, or a call to another service.
//!
//! A slice is written only when it ends, so the ends of arrows wait here for their slices. If one
//! end is never drawn, the other has an id that nothing matches, and viewers draw no arrow.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem;

use runtime_events::Value;
use runtime_events_analysis::spans::{Span, SpanId, named_fields};
use rustc_hash::FxHashMap;

use super::format::{ArrowEnd, Category};

const CLIENT: &str = "http.client";
const SERVER: &str = "http.request";
/// A table keeps at least this many of its latest values, and at most twice as many.
const MIN_KEPT: usize = 1 << 16;
/// Set in the id of a call, which is a hash. The other ids count from 1.
const CALL: u64 = 1 << 63;

/// A process's index, and one of its spans.
type SpanKey = (usize, SpanId);

/// Where an end of an arrow is to be drawn.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Anchor {
    FirstPoll,
    OpenPoll,
    Span,
}

#[derive(Clone, Copy)]
struct DrawnEnd {
    /// When its slice begins.
    begin_ns: u64,
    /// Whether it is a tail, and the first end on its slice.
    is_first_tail: bool,
}

#[derive(Default)]
pub struct Arrows {
    last_id: u64,
    waiting: Latest<(SpanKey, Anchor), Vec<ArrowEnd>>,
    /// By id, the one end of each arrow that is drawn, or that is certain to be.
    drawn: Latest<u64, DrawnEnd>,
    /// By id, the span that made each call. A program may send one id several times.
    callers: Latest<u64, SpanKey>,
}

impl Arrows {
    /// An arrow from an instant to the first poll of `child`. Returns the instant's end of it.
    pub fn spawn(&mut self, time_ns: u64, child: SpanKey) -> ArrowEnd {
        self.instant_to((child, Anchor::FirstPoll), time_ns)
    }

    /// Like [`spawn`](Self::spawn), to the poll of `task` that is open now.
    pub fn wake(&mut self, time_ns: u64, task: SpanKey) -> ArrowEnd {
        self.instant_to((task, Anchor::OpenPoll), time_ns)
    }

    /// An arrow between two async spans that are open.
    pub fn link(&mut self, from: SpanKey, to: SpanKey) {
        self.last_id += 1;
        let id = self.last_id;
        self.waiting.entry((from, Anchor::Span)).push(ArrowEnd::Tail { id });
        self.waiting.entry((to, Anchor::Span)).push(ArrowEnd::head(id));
    }

    fn instant_to(&mut self, target: (SpanKey, Anchor), time_ns: u64) -> ArrowEnd {
        self.last_id += 1;
        let id = self.last_id;
        self.waiting.entry(target).push(ArrowEnd::head(id));
        self.drawn.insert(id, DrawnEnd { begin_ns: time_ns, is_first_tail: true });
        ArrowEnd::Tail { id }
    }

    /// The first poll of a span has begun.
    #[inline]
    pub fn first_poll(&mut self, span: SpanKey) {
        for head in self.waiting.remove(&(span, Anchor::FirstPoll)).flatten() {
            self.waiting.entry((span, Anchor::OpenPoll)).push(head);
        }
    }

    /// Notes a call as soon as it has its fields, since the request that it causes ends first.
    /// `begin_ns` gives the time at which its slice will begin, if that is certain.
    #[inline]
    pub fn opened(&mut self, process: usize, span: &Span, begin_ns: impl FnOnce() -> Option<u64>) {
        if let Some(id) = call_id(span, CLIENT, "span_id") {
            self.add_call(id, (process, span.id), begin_ns());
        }
    }

    /// Returns whether `caller` is the first span with this id.
    fn add_call(&mut self, id: u64, caller: SpanKey, begin_ns: Option<u64>) -> bool {
        if let Some(&first) = self.callers.get(&id) {
            return first == caller;
        }
        self.callers.insert(id, caller);
        if let Some(begin_ns) = begin_ns {
            self.drawn.insert(id, DrawnEnd { begin_ns, is_first_tail: true });
        }
        true
    }

    /// Fills `ends` for a slice that is about to be written. Tails come first.
    #[inline]
    pub fn ends_of(
        &mut self,
        (process, span): (usize, &Span),
        category: Category,
        begin_ns: u64,
        ends: &mut Vec<ArrowEnd>,
    ) {
        let key = (process, span.id);
        ends.clear();
        if category == Category::Poll {
            ends.extend(self.waiting.remove(&(key, Anchor::OpenPoll)).flatten());
        } else if let Some(id) = call_id(span, SERVER, "parent_id") {
            ends.push(ArrowEnd::head(id));
        } else if let Some(id) = call_id(span, CLIENT, "span_id")
            && self.add_call(id, key, Some(begin_ns))
        {
            ends.push(ArrowEnd::Tail { id });
        }
        if category == Category::Async {
            ends.extend(self.waiting.remove(&(key, Anchor::Span)).flatten());
        }
        if !ends.is_empty() {
            self.keep_forward(begin_ns, ends);
        }
    }

    /// Leaves out the arrows that would go back in time, which Perfetto would turn around.
    fn keep_forward(&mut self, begin_ns: u64, ends: &mut Vec<ArrowEnd>) {
        ends.sort_by_key(|end| matches!(end, ArrowEnd::Head { .. }));
        let mut is_first = true;
        ends.retain_mut(|end| {
            let is_forward = match end {
                ArrowEnd::Tail { id: CALL.. } => true,
                ArrowEnd::Tail { id } => {
                    let tail = DrawnEnd { begin_ns, is_first_tail: is_first };
                    self.other_end(*id, tail).is_none_or(|head| begin_ns <= head.begin_ns)
                }
                ArrowEnd::Head { id, follows_tail } => {
                    let tail = self.other_end(*id, DrawnEnd { begin_ns, is_first_tail: false });
                    *follows_tail =
                        tail.is_some_and(|tail| tail.is_first_tail && tail.begin_ns < begin_ns);
                    tail.is_none_or(|tail| tail.begin_ns <= begin_ns)
                }
            };
            is_first &= !is_forward;
            is_forward
        });
    }

    /// The end of the arrow that was drawn before `this`. If there is none, `this` is remembered.
    fn other_end(&mut self, id: u64, this: DrawnEnd) -> Option<DrawnEnd> {
        let other = self.drawn.remove(&id).next();
        if other.is_none() && id < CALL {
            self.drawn.insert(id, this);
        }
        other
    }
}

/// The id of the arrow from a client's span to a server's, if `span` is the one called `name`.
#[inline]
fn call_id(span: &Span, name: &str, id_field: &str) -> Option<u64> {
    if span.name() != name {
        return None;
    }
    let text = |wanted: &str| {
        let value = named_fields(span.fields()).find(|(name, _)| *name == wanted)?.1;
        Value::as_str(value).filter(|text| !text.is_empty())
    };
    let mut hasher = DefaultHasher::new();
    (text("trace_id")?, text(id_field)?).hash(&mut hasher);
    Some(hasher.finish() | CALL)
}

/// A map that forgets its oldest values.
struct Latest<K, V> {
    recent: FxHashMap<K, V>,
    older: FxHashMap<K, V>,
    /// How many times `recent` has been added to.
    additions: usize,
}

impl<K, V> Default for Latest<K, V> {
    fn default() -> Self {
        Self { recent: FxHashMap::default(), older: FxHashMap::default(), additions: 0 }
    }
}

impl<K: Hash + Eq, V> Latest<K, V> {
    fn with_room(&mut self) -> &mut FxHashMap<K, V> {
        if self.additions == MIN_KEPT {
            (self.older, self.additions) = (mem::take(&mut self.recent), 0);
        }
        self.additions += 1;
        &mut self.recent
    }

    fn insert(&mut self, key: K, value: V) {
        self.with_room().insert(key, value);
    }

    /// The key's recent value, to which the caller may add one item.
    fn entry(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        self.with_room().entry(key).or_default()
    }

    fn get(&self, key: &K) -> Option<&V> {
        self.recent.get(key).or_else(|| self.older.get(key))
    }

    /// A key has up to two values, the older one first.
    #[inline]
    fn remove(&mut self, key: &K) -> impl Iterator<Item = V> + use<K, V> {
        let take = |map: &mut FxHashMap<K, V>| (!map.is_empty()).then(|| map.remove(key)).flatten();
        take(&mut self.older).into_iter().chain(take(&mut self.recent))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spawns_whose_tasks_never_run_are_forgotten() {
        let (mut arrows, count) = (Arrows::default(), 5 * MIN_KEPT as u64);
        let child = |instance| (0, SpanId::of_instance(instance));
        (1..=count).for_each(|instance| _ = arrows.spawn(0, child(instance)));
        assert_eq!(arrows.waiting.recent.len() + arrows.waiting.older.len(), 2 * MIN_KEPT);
        let is_kept =
            |instance| arrows.waiting.get(&(child(instance), Anchor::FirstPoll)).is_some();
        assert_eq!([1, count].map(is_kept), [false, true]);
    }
}
