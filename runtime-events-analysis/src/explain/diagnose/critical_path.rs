//! Follows an instance's time across tasks and services, and accounts for all of it.

use runtime_events::tools::WakerState;

use super::cause::{Diagnosis, diagnose};
use super::peers::AllPeers;
use super::waits::{Instances, Waits, cpu_state, is_client};
use crate::explain::collect::breakdown::FinishedSpan;
use crate::explain::collect::recent::Recent;
use crate::explain::collect::slowest::is_outlier;
use crate::explain::report::{Cause, CauseKind, Link, LinkKind, Share, Step};
use crate::wakes::{Source, Waker};

/// Damaged records could link spans in a circle.
const MAX_LINKS: usize = 16;

/// What a diagnosis draws on besides its instance.
pub struct Records<'a> {
    pub recent: &'a Recent,
    pub instances: Instances<'a>,
    pub waits: Waits<'a>,
}

/// Like [`diagnose`], and goes on into the task or the request that the last span waited for.
pub fn follow<'a>(
    root: &'a FinishedSpan,
    typical_ns: u64,
    peers: &mut AllPeers<'_>,
    records: &mut Records<'a>,
) -> Diagnosis<'a> {
    let mut all = diagnose(root, typical_ns, peers, records.recent, &mut records.waits);
    let mut last_link = 0;
    for _ in 0..MAX_LINKS {
        if all.cause.kind != CauseKind::Waiting {
            break;
        }
        let (link, next) = match (remote(&mut all, last_link, peers, records), child(&all)) {
            (Some(remote), _) => remote,
            (None, Some((link, child))) => {
                let kept = records.instances.of(all.chain[all.chain.len() - 1], &child.spans[0]);
                match kept.filter(|kept| !kept.partial && all.path.len() == all.chain.len()) {
                    Some(kept) => (link, kept),
                    None => {
                        add_from_wake(&mut all, link, child, &records.waits);
                        continue;
                    }
                }
            }
            (None, None) => break,
        };
        let median_ns = peers.of(next).group.median_ns;
        let typical_ns = if is_outlier(next.period.ns(), median_ns) { median_ns } else { 0 };
        let mut inner = diagnose(next, typical_ns, peers, records.recent, &mut records.waits);
        inner.path[0].link = Some(link);
        last_link = all.chain.len();
        all.path.append(&mut inner.path);
        all.chain.append(&mut inner.chain);
        all = Diagnosis { path: all.path, chain: all.chain, ..inner };
    }
    all
}

/// The request in another service that explains a call in `all.chain[from..]`.
fn remote<'a>(
    all: &mut Diagnosis<'a>,
    from: usize,
    peers: &mut AllPeers<'_>,
    records: &Records<'a>,
) -> Option<(Link, &'a FinishedSpan)> {
    let mut spans = all.chain[from..].iter().filter(|_| all.path.len() == all.chain.len());
    let request = records.instances.called_by(spans.rfind(|span| is_client(span))?, &all.chain);
    all.unjoined_client = request.is_none();
    let (request, ns) = request.map(|request| (request, request.period.ns()))?;
    if ns < all.cause.ns / 2 {
        all.quick_remote_ns = Some(ns);
        return None;
    }
    let link = Link {
        kind: LinkKind::Remote,
        ns: ns.min(all.cause.ns),
        certain: true,
        program: Some(request.thread.info.program.clone()),
        pid: Some(request.thread.pid),
        route: peers.of(request).operation.route.pattern().map(String::from),
    };
    Some((link, request))
}

/// The spawned task that explains the last step's wait, if it had a span.
fn child(all: &Diagnosis<'_>) -> Option<(Link, Waker)> {
    let wait = all.wait.as_ref().filter(|wait| wait.hop.waited_ns >= all.cause.ns / 2)?;
    let Source::Child { child, is_certain } = &wait.source else { return None };
    let link = Link { ns: wait.hop.waited_ns, certain: *is_certain, ..Link::default() };
    (!child.spans.is_empty()).then(|| (link, child.clone()))
}

/// Goes on into a child that was not kept, with the little that its wake has of it.
fn add_from_wake(all: &mut Diagnosis<'_>, link: Link, child: Waker, waits: &Waits<'_>) {
    let mut link = Some(link);
    for span in &child.spans {
        all.awaited.push((span.event.key(), span.begin_ns));
        all.path.push(Step {
            label: waits.label(span),
            calls: 1,
            total_ns: span.duration_ns,
            longest_ns: span.duration_ns,
            follows_gap: span.follows_gap,
            link: link.take(),
            typical_unknown: true,
            ..Step::default()
        });
    }
    let last = &all.path[all.path.len() - 1];
    let (kind, ns) = match (cpu_state(child.hop.state), child.hop.state) {
        (Some(state), _) => (CauseKind::Own(state), child.hop.state_ns),
        (None, WakerState::Suspended) => (CauseKind::Waiting, child.hop.state_ns),
        (None, _) => (CauseKind::Unsampled, last.total_ns),
    };
    all.cause = Cause { kind, span: last.label.name.clone(), ns, lock: None, by: None, wait: None };
    all.wait = child.wait.map(|wait| *wait);
    (all.unjoined_client, all.quick_remote_ns) = (false, None);
}

/// Divides the first step's duration among the steps. The cause's share comes last.
pub fn shares(path: &[Step], cause_ns: u64) -> Vec<Share> {
    let share = |step: &Step, ns, cause| Share { span: step.label.name.clone(), ns, cause };
    let (mut left_ns, mut shares) = (path[0].total_ns, Vec::new());
    for (index, step) in path.iter().enumerate() {
        let inner_ns = path.get(index + 1).map_or(cause_ns, |next| {
            next.link.as_ref().map_or(next.total_ns, |link| link.ns.min(next.total_ns))
        });
        shares.push(share(step, left_ns.saturating_sub(inner_ns), false));
        left_ns = left_ns.min(inner_ns);
    }
    shares.extend(path.last().map(|last| share(last, left_ns, true)));
    shares
}
