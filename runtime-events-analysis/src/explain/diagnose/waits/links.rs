//! Finds the kept instance that another one waited for: a spawned task, or a request in another
//! service.

use runtime_events::tools::WakerSpan;
use rustc_hash::FxHashMap;

use crate::explain::collect::breakdown::FinishedSpan;
use crate::explain::collect::payload::merged;

const SERVER: &str = "http.request";
const CLIENT: &str = "http.client";

#[derive(Default)]
pub struct Instances<'a> {
    /// By process, event key and begin.
    by_begin: FxHashMap<(usize, usize, u64), &'a FinishedSpan>,
    /// Requests, by their trace and the id of their caller.
    by_caller: FxHashMap<(String, String), Vec<&'a FinishedSpan>>,
}

pub fn is_client(span: &FinishedSpan) -> bool {
    span.event.name() == CLIENT
}

fn ids(span: &FinishedSpan, id_field: &str) -> Option<(String, String)> {
    let fields = merged(&span.breakdown.fields)?;
    let text = |name| Some(fields.get(name)?.as_str()?.to_owned());
    text("trace_id").zip(text(id_field))
}

fn keep_better<'a>(known: &mut &'a FinishedSpan, other: &'a FinishedSpan) {
    let rank = |span: &FinishedSpan| span.rank_as_copy(!span.partial);
    if rank(other) > rank(known) {
        *known = other;
    }
}

impl<'a> Instances<'a> {
    pub fn new(roots: impl Iterator<Item = &'a FinishedSpan>) -> Self {
        let (mut all, mut pending) = (Self::default(), Vec::from_iter(roots));
        while let Some(span) = pending.pop() {
            let key = (span.thread.process, span.event.event_key(), span.period.begin_ns);
            keep_better(all.by_begin.entry(key).or_insert(span), span);
            if let Some(ids) =
                (span.event.name() == SERVER).then(|| ids(span, "parent_id")).flatten()
            {
                let known = all.by_caller.entry(ids).or_default();
                match known.iter_mut().find(|known| known.identity() == span.identity()) {
                    Some(known) => keep_better(known, span),
                    None => known.push(span),
                }
            }
            pending.extend(span.inner().map(|inner| &**inner));
        }
        all
    }

    /// The instance of a span in the wake of `waiter`.
    pub fn of(&self, waiter: &FinishedSpan, span: &WakerSpan) -> Option<&'a FinishedSpan> {
        self.by_begin.get(&(waiter.thread.process, span.event.key(), span.begin_ns)).copied()
    }

    /// The request that served an `http.client` span, at the end of `chain`. A program that sets
    /// `traceparent` itself, as a proxy or a retry may, gives several requests the same caller.
    pub fn called_by(
        &self,
        client: &FinishedSpan,
        chain: &[&FinishedSpan],
    ) -> Option<&'a FinishedSpan> {
        let utc_ns =
            |span: &FinishedSpan| span.thread.info.utc_ns(span.period.begin_ns).unwrap_or(0);
        let is_new =
            |span: &&FinishedSpan| chain.iter().all(|seen| seen.identity() != span.identity());
        let requests = self.by_caller.get(&ids(client, "span_id")?)?.iter().copied();
        requests.filter(is_new).min_by_key(|request| utc_ns(request).abs_diff(utc_ns(client)))
    }
}
