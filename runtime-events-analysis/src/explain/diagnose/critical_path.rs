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
        let waiter = all.chain[all.chain.len() - 1];
        let link = |kind, ns, is_certain| Link { kind, ns, is_certain, ..Link::default() };
        let (link, next) = match all.wait.as_ref().map(|wait| (&wait.source, wait.hop.waited_ns)) {
            Some((Source::Child { child, is_certain }, ns))
                if !child.spans.is_empty() && ns >= all.cause.ns / 2 =>
            {
                let link = link(LinkKind::Spawned, ns, *is_certain);
                match records.instances.of(waiter, &child.spans[0]) {
                    Some(next) if all.path.len() == all.chain.len() && !next.partial => {
                        (link, next)
                    }
                    _ => {
                        let child = child.clone();
                        add_from_wake(&mut all, link, child, &records.waits);
                        continue;
                    }
                }
            }
            _ => {
                let client = all.chain[last_link..].iter().rfind(|span| is_client(span));
                all.unjoined_client = client.is_some();
                let Some(next) =
                    client.and_then(|client| records.instances.called_by(client, &all.chain))
                else {
                    break;
                };
                all.unjoined_client = false;
                if next.period.ns() < all.cause.ns / 2 || all.path.len() != all.chain.len() {
                    all.quick_remote_ns = Some(next.period.ns());
                    break;
                }
                let link = Link {
                    program: Some(next.thread.info.program.clone()),
                    pid: Some(next.thread.pid),
                    route: peers.of(next).operation.route.pattern().map(String::from),
                    ..link(LinkKind::Remote, next.period.ns().min(all.cause.ns), true)
                };
                (link, next)
            }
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
            is_typical_unknown: true,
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
}

/// Divides the first step's duration among the steps. The cause's share comes last.
pub fn shares(path: &[Step], cause_ns: u64) -> Vec<Share> {
    let share = |step: &Step, ns, is_cause| Share { span: step.label.name.clone(), ns, is_cause };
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
