//! What `--where` has picked, for a sink that also gets everything else.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use runtime_events::tools::{SpanKey, Thread};
use rustc_hash::FxHashSet;

use super::span::Span;

/// Clones share their contents, which grow during reading: a span is added before its record comes.
#[derive(Clone, Default)]
pub struct Picked(Rc<Shared>);

#[derive(Default)]
struct Shared {
    /// Each with its process.
    spans: RefCell<FxHashSet<(usize, SpanKey)>>,
    /// Those that are below the top of their tree.
    inner: RefCell<FxHashSet<(usize, SpanKey)>>,
    has_item: Cell<bool>,
}

impl Picked {
    pub fn add(&self, process: usize, key: SpanKey) {
        self.0.spans.borrow_mut().insert((process, key));
    }

    pub fn add_inner(&self, process: usize, key: SpanKey) {
        self.0.inner.borrow_mut().insert((process, key));
    }

    /// Whether the rings have shown that a span is below the top of its tree.
    pub fn is_inner(&self, process: usize, key: SpanKey) -> bool {
        self.0.inner.borrow().contains(&(process, key))
    }

    /// For a poll, whether its async span is picked.
    pub fn has(&self, thread: &Thread, span: &Span) -> bool {
        let instance = span.async_info.map(|info| info.instance);
        self.has_key(thread.process, SpanKey::of_span(thread.tid, span.begin_ns, instance))
    }

    pub fn has_key(&self, process: usize, key: SpanKey) -> bool {
        self.0.spans.borrow().contains(&(process, key))
    }

    /// Says whether the item that comes next is picked.
    pub fn set_item(&self, is_picked: bool) {
        self.0.has_item.set(is_picked);
    }

    pub fn has_item(&self) -> bool {
        self.0.has_item.get()
    }
}
