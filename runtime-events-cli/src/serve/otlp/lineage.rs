//! Follows W3C traces from the spans that recorded them to their descendants, and collects links.
//!
//! A span's place in such a trace is fixed when it begins. It then does not matter in which tree
//! the span is pushed, or when.

use runtime_events::{Record, Value};
use runtime_events_analysis::spans::{KeptIncident, Span, SpanId};
use rustc_hash::FxHashMap;

use super::ids::{IdGenerator, Ids, Recorded, Side};
use super::trees::Trees;

pub const LINK: &str = "span.link";
const TASK: &str = "tokio.task";
/// A task that is aborted before it runs leaves its entry behind, so all are forgotten at this many.
const MAX_PENDING: usize = 1 << 15;
/// OpenTelemetry's default limit for one span.
const MAX_LINKS: usize = 128;

/// A span's place in a trace whose id was recorded.
#[derive(Clone, Copy)]
pub struct Place {
    pub ids: Ids,
    pub parent: Option<u64>,
    /// Set for a span of the tower layers.
    pub side: Option<Side>,
    /// The span that called this service.
    caller: Option<u64>,
}

/// A span that another began in, was spawned by, or follows from.
#[derive(Clone, Copy)]
enum Source {
    Placed(Place),
    /// With the ids that it gets unless its tree is split.
    Local(Ids),
}

#[derive(Default)]
pub struct Lineage {
    pub ids: IdGenerator,
    /// Of the spans that are open.
    places: FxHashMap<SpanId, Place>,
    /// By the task, which may begin after its spawner has ended.
    spawners: FxHashMap<SpanId, Source>,
    links: FxHashMap<SpanId, Vec<Ids>>,
    link_count: usize,
}

/// Whether the span is a task from `sources::tokio`.
pub fn is_task(span: &Span) -> bool {
    span.is_async() && span.name() == TASK
}

/// Whether a span is pushed apart from the one around it, which may be a connection or an accept
/// loop that goes on for hours.
pub fn starts_tree(span: &Span, place: Option<Place>) -> bool {
    place.map_or_else(|| is_task(span), |place| place.side == Some(Side::Server))
}

impl Place {
    fn of_request(recorded: Recorded) -> Self {
        let Recorded { ids, parent, side } = recorded;
        Self { ids, parent, side: Some(side), caller: parent }
    }

    /// The place of `span`, if it has recorded a trace or its parent is in one.
    fn of(span: &Span, parent: Option<Self>, ids: &IdGenerator) -> Option<Self> {
        let Some(recorded) = Recorded::of(span.name(), span.fields()) else {
            return Some(parent?.child(ids.span(span.id)));
        };
        let parent = parent.filter(|parent| parent.ids.trace == recorded.ids.trace);
        let Some(parent) = parent.filter(|_| recorded.side == Side::Client) else {
            return Some(Self::of_request(recorded));
        };
        // A proxy may forward the header that it received, and that id is its caller's.
        let is_forwarded = parent.caller == Some(recorded.ids.span);
        let id = if is_forwarded { ids.span(span.id) } else { recorded.ids.span };
        Some(Self { side: Some(Side::Client), ..parent.child(id) })
    }

    fn child(self, span: u64) -> Self {
        Self { ids: Ids { span, ..self.ids }, parent: Some(self.ids.span), side: None, ..self }
    }
}

impl Source {
    fn ids(self) -> Ids {
        match self {
            Self::Placed(Place { ids, .. }) | Self::Local(ids) => ids,
        }
    }

    fn place(self) -> Option<Place> {
        if let Self::Placed(place) = self { Some(place) } else { None }
    }
}

impl Lineage {
    pub fn begin(&mut self, span: &Span, trees: &Trees) -> Option<Place> {
        let spawner = is_task(span).then(|| self.spawners.remove(&span.id)).flatten();
        let parent = spawner.map_or_else(|| self.place_of_parent(span), Source::place);
        let place = Place::of(span, parent, &self.ids);
        self.places.extend(place.map(|place| (span.id, place)));
        // A link replaces the local parent of a span that has left that parent's trace.
        let has_left = starts_tree(span, place) || place.is_some_and(|new| new.parent.is_none());
        let source = || spawner.or_else(|| self.source(span.parent?, trees));
        if let Some(source) = has_left.then(source).flatten() {
            self.add_link(span.id, source.ids());
        }
        place
    }

    /// Forgets the span, and returns its place and its links.
    pub fn end(&mut self, span: &Span) -> (Option<Place>, Vec<Ids>) {
        // The begin may have been lost, and its fields taken from the history.
        let without_begin = |this: &Self| Place::of(span, this.place_of_parent(span), &this.ids);
        let place = self.places.remove(&span.id).or_else(|| without_begin(self));
        let links = self.links.remove(&span.id).unwrap_or_default();
        self.link_count -= links.len();
        (place, links)
    }

    /// The place of each of an incident's steps.
    pub fn places_in(&self, kept: &KeptIncident) -> Vec<Option<Place>> {
        let mut frames = kept.incident.around.frames.iter().rev();
        let request = frames.find_map(|frame| {
            let begin = Vec::from_iter(frame.fields.first().and_then(|fields| fields.value()));
            Recorded::of(frame.event.name(), &begin).map(Place::of_request)
        });
        let steps = kept.spans.iter().scan(request, |outer, step| {
            let parent = self.place_of_parent(&step.span).or(*outer);
            let known = self.places.get(&step.span.id).copied();
            *outer = known.or_else(|| Place::of(&step.span, parent, &self.ids));
            Some(*outer)
        });
        steps.collect()
    }

    /// Takes a record of [`LINK`].
    pub fn link(&mut self, record: &Record<'_>, trees: &Trees) -> Option<()> {
        let link = record.value().ok()?;
        let end = |name| Some(SpanId::of_instance(link.get(name)?.as_i128()?.try_into().ok()?));
        let (source, to) = (self.source(end("from")?, trees)?, end("to")?);
        match link.get("kind")? {
            Value::Variant(kind, _) if &**kind == "Spawn" => {
                if self.spawners.len() >= MAX_PENDING {
                    self.spawners.clear();
                }
                self.spawners.insert(to, source);
            }
            _ => self.add_link(to, source.ids()),
        }
        Some(())
    }

    fn place_of_parent(&self, span: &Span) -> Option<Place> {
        self.places.get(&span.parent?).copied()
    }

    /// `None` unless the span is open.
    fn source(&self, id: SpanId, trees: &Trees) -> Option<Source> {
        let local = || Some(Source::Local(self.ids.in_tree(trees.root_of(id)?, id)));
        self.places.get(&id).copied().map(Source::Placed).or_else(local)
    }

    fn add_link(&mut self, span: SpanId, target: Ids) {
        if self.link_count >= MAX_PENDING {
            (self.links, self.link_count) = Default::default();
        }
        let links = self.links.entry(span).or_default();
        if links.len() < MAX_LINKS {
            links.push(target);
            self.link_count += 1;
        }
    }
}
