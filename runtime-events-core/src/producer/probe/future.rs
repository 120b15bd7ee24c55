//! A span around a future. Each poll writes a begin and an end record, linked by an instance id.

use std::cell::Cell;
use std::fmt;
use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;

use super::late_fields::Target;
use super::macro_support::{Fallible, HAS_PROBES, with_fields};
use crate::format::WORD_BYTES;
use crate::format::catalog::EventKind;
use crate::payload::{
    Encoded, EventPayload, FieldList, FieldNames, Fit, describe_fields, kind_of, with_encoded,
    with_encoded_fields,
};
use crate::producer::file::catalog::EventId;
use crate::producer::site::declaration::{Describe, Site};
use crate::producer::writer::async_span::{self, AsyncSpan, Cause, Outcome};

/// The largest inline buffer for fields that does not make [`State`] larger.
const INLINE_BYTES: usize = 30;

pin_project! {
    /// A future inside a span, created by `spanned!` or a span event's `wrap`.
    ///
    /// The span is one instance across all polls and threads. Its end record has the wall time, the
    /// time inside polls and the number of polls, and is flagged if the future panicked or was
    /// dropped unfinished. Whether the span is recorded is decided once, when it begins.
    ///
    /// The wrapper adds a few words to `F`, and is `Send`, `Sync` and `Unpin` whenever `F` is.
    #[must_use = "futures do nothing unless they are awaited or polled"]
    pub struct Spanned<F> {
        // Dropped first, so that cancelled spans inside it end before this one.
        #[pin]
        future: F,
        timing: Timing,
    }
}

pin_project! {
    /// Like [`Spanned`], for `err` and `ret`. It does not hold one, since every level of nesting
    /// counts towards the compiler's recursion limit.
    #[must_use = "futures do nothing unless they are awaited or polled"]
    pub struct Inspected<F, I> {
        #[pin]
        future: F,
        timing: Timing,
        inspector: I,
    }
}

/// The inspector for a plain `err`. A closure would stop some futures that borrow from being `Send`.
pub struct IsErr;

/// An inspector that adds fields to the span, and returns whether the span has failed.
pub struct Calls<I>(I);

/// The state of a future's span.
pub struct Timing(State);

enum State {
    /// The first poll will check the switch.
    Unpolled(&'static Site),
    /// Like `Unpolled`, with the encoded fields. `describe` is set if they come from `fields(..)`.
    WithFields {
        site: &'static Site,
        describe: Option<Describe>,
        len: u8,
        bytes: [u8; INLINE_BYTES],
    },
    Running(AsyncSpan),
    /// The future checks the switch itself, since it owns the fields. See [`begin_inside`].
    BeginsInside,
    /// Disabled, or ended.
    Off,
}

type Begun = (AsyncSpan, async_span::Poll);

thread_local! {
    /// Passes a span from [`begin_inside`] to its wrapper. No user code runs in between.
    static BEGUN_INSIDE: Cell<Option<Begun>> = const { Cell::new(None) };
}

/// Begins the span of the [`Timing::BEGINS_INSIDE`] future being polled. The caller must await
/// [`yield_to_wrapper`] next. Fields evaluated outside the future would need a second copy of
/// the arguments.
#[inline(never)]
pub fn begin_inside<N: FieldNames>(site: &'static Site, names: N, values: impl FieldList) {
    BEGUN_INSIDE.set(Some(with_fields(site, names, values, begin_with)));
}

/// Returns `Pending` once. The wrapper takes the span and polls again at once, so needs no waker.
#[inline]
pub fn yield_to_wrapper() -> impl Future<Output = ()> {
    let mut has_returned = false;
    std::future::poll_fn(move |_| {
        if std::mem::replace(&mut has_returned, true) { Poll::Ready(()) } else { Poll::Pending }
    })
}

fn begin_with(event: EventId, fields: Encoded<'_>) -> Begun {
    AsyncSpan::begin(event, Some(fields), Cause::default())
}

fn event_of(site: &'static Site, describe: Option<Describe>) -> EventId {
    describe.map_or_else(|| site.event(), |describe| site.event_for(describe))
}

fn begin_with_inline(event: EventId, bytes: &[u8]) -> Begun {
    let mut words = [0; INLINE_BYTES / WORD_BYTES + 1];
    for (at, &byte) in bytes.iter().enumerate() {
        words[at / WORD_BYTES] |= u64::from(byte) << (at % WORD_BYTES * 8);
    }
    let words = &words[..=bytes.len() / WORD_BYTES];
    begin_with(event, Encoded { words, len: bytes.len(), fit: Fit::Whole })
}

impl Timing {
    pub const OFF: Self = Self(State::Off);
    /// For an async block that starts with [`begin_inside`].
    pub const BEGINS_INSIDE: Self = Self(State::BeginsInside);

    #[inline]
    pub fn at_first_poll(site: &'static Site) -> Self {
        Self(State::Unpolled(site))
    }

    /// For an enabled span. Encodes the fields now, since they may not live until the first poll.
    #[inline(never)]
    pub fn with_fields<N: FieldNames>(
        site: &'static Site,
        _names: N,
        values: impl FieldList,
    ) -> Self {
        let describe = describe_fields::<N, _>(&values);
        with_encoded_fields(&values, |fields| Self::with_encoded(site, Some(describe), fields))
    }

    /// For an `#[event(.., span)]`.
    #[inline(always)]
    pub fn of_event<T: EventPayload>(site: &'static Site, fields: &T) -> Self {
        if const { matches!(kind_of::<T>(), EventKind::Unit) } {
            Self::at_first_poll(site)
        } else if HAS_PROBES && site.enabled() {
            with_encoded(fields, |fields| Self::with_encoded(site, None, fields))
        } else {
            Self::OFF
        }
    }

    #[inline]
    pub fn wrap<F: Future>(self, future: F) -> Spanned<F> {
        Spanned { future, timing: self }
    }

    #[inline]
    pub fn wrap_fallible<F: Future<Output: Fallible>>(self, future: F) -> Inspected<F, IsErr> {
        Inspected { future, timing: self, inspector: IsErr }
    }

    #[inline]
    pub fn wrap_inspected<F: Future, I>(self, future: F, inspector: I) -> Inspected<F, Calls<I>>
    where
        I: Fn(&F::Output, Target) -> bool,
    {
        Inspected { future, timing: self, inspector: Calls(inspector) }
    }

    /// If the fields do not fit the inline buffer, the span begins now, with an empty poll.
    #[inline(never)]
    fn with_encoded(site: &'static Site, describe: Option<Describe>, fields: Encoded<'_>) -> Self {
        if fields.len <= INLINE_BYTES && fields.fit == Fit::Whole {
            let mut bytes = [0; INLINE_BYTES];
            let encoded = fields.words.iter().flat_map(|word| word.to_le_bytes());
            bytes.iter_mut().zip(encoded).for_each(|(kept, byte)| *kept = byte);
            return Self(State::WithFields { site, describe, len: fields.len as u8, bytes });
        }
        let (mut span, poll) = begin_with(event_of(site, describe), fields);
        span.suspend(poll);
        Self(State::Running(span))
    }

    // Each future inlines only this choice of which function to call, if any.
    #[inline(always)]
    fn open_poll(&mut self) -> Option<async_span::Poll> {
        match self.0 {
            _ if !HAS_PROBES => None,
            State::Unpolled(site) if !site.enabled() => {
                self.0 = State::Off;
                None
            }
            State::Running(ref mut span) => Some(span.resume(None)),
            State::Unpolled(_) | State::WithFields { .. } => self.begin(),
            State::BeginsInside | State::Off => None,
        }
    }

    #[inline(never)]
    fn begin(&mut self) -> Option<async_span::Poll> {
        let (span, poll) = match std::mem::replace(&mut self.0, State::Off) {
            State::Unpolled(site) => AsyncSpan::begin(site.event(), None, Cause::default()),
            State::WithFields { site, describe, len, bytes } if site.enabled() => {
                begin_with_inline(event_of(site, describe), &bytes[..len.into()])
            }
            _ => return None,
        };
        self.0 = State::Running(span);
        Some(poll)
    }

    #[inline(never)]
    fn take_over(&mut self) -> Option<async_span::Poll> {
        // Empty if the span is disabled, or has not begun because a field's expression is awaiting.
        let (span, poll) = BEGUN_INSIDE.take()?;
        self.0 = State::Running(span);
        Some(poll)
    }

    /// Ends the span, together with `poll` if one is open.
    #[inline(never)]
    fn end(&mut self, poll: &mut Option<async_span::Poll>, outcome: Outcome) {
        let poll = poll.take();
        if let State::Running(span) = &mut self.0 {
            match poll {
                Some(poll) => span.finish(poll, outcome),
                None => span.close(outcome),
            }
        }
        // Assigning to `self` instead would run `drop`, which calls this function again.
        self.0 = State::Off;
    }
}

impl Drop for Timing {
    #[inline]
    fn drop(&mut self) {
        if HAS_PROBES && matches!(self.0, State::Running(_)) {
            self.end(&mut None, Outcome::Cancelled);
        }
    }
}

/// One call of `poll`. If this is dropped while the poll is still open, the future has panicked.
struct OpenPoll<'a> {
    timing: &'a mut Timing,
    poll: Option<async_span::Poll>,
}

impl OpenPoll<'_> {
    /// Handles `Pending`. Returns true if it came from `yield_to_wrapper`: the poll then continues.
    #[inline(always)]
    fn suspend_or_take_over(&mut self) -> bool {
        match (&mut self.timing.0, self.poll.take()) {
            (State::Running(span), Some(poll)) => span.suspend(poll),
            (State::BeginsInside, _) => self.poll = self.timing.take_over(),
            _ => {}
        }
        self.poll.is_some()
    }

    /// The span, if this poll is being recorded.
    #[inline(always)]
    fn target(&self) -> Option<Target> {
        match (&self.timing.0, &self.poll) {
            (State::Running(span), Some(poll)) if HAS_PROBES => span.target(poll),
            _ => None,
        }
    }

    #[inline(always)]
    fn finish(&mut self, outcome: Outcome) {
        if HAS_PROBES && self.poll.is_some() {
            self.timing.end(&mut self.poll, outcome);
        }
    }
}

impl Drop for OpenPoll<'_> {
    #[inline]
    fn drop(&mut self) {
        self.finish(Outcome::Panicked);
    }
}

#[inline]
fn poll_in_span<F: Future>(
    mut future: Pin<&mut F>,
    timing: &mut Timing,
    context: &mut Context<'_>,
    has_failed: impl Fn(&F::Output, Target) -> bool,
) -> Poll<F::Output> {
    let mut open = OpenPoll { poll: timing.open_poll(), timing };
    loop {
        let polled = future.as_mut().poll(context);
        if let Poll::Ready(output) = &polled {
            let has_failed = open.target().is_some_and(|span| has_failed(output, span));
            open.finish(if has_failed { Outcome::Failed } else { Outcome::Done });
        } else if HAS_PROBES && open.suspend_or_take_over() {
            continue;
        }
        return polled;
    }
}

impl<F: Future> Future for Spanned<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        poll_in_span(this.future, this.timing, context, |_, _| false)
    }
}

impl<F: Future<Output: Fallible>> Future for Inspected<F, IsErr> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        poll_in_span(this.future, this.timing, context, |output, _| output.is_err())
    }
}

impl<F: Future, I: Fn(&F::Output, Target) -> bool> Future for Inspected<F, Calls<I>> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        poll_in_span(this.future, this.timing, context, &this.inspector.0)
    }
}

impl<F: fmt::Debug> fmt::Debug for Spanned<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spanned").field("future", &self.future).finish_non_exhaustive()
    }
}

impl<F: fmt::Debug, I> fmt::Debug for Inspected<F, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inspected").field("future", &self.future).finish_non_exhaustive()
    }
}
