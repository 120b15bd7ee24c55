//! Where the time goes in an ordinary instance of a span.
//!
//! Instances are summed in classes, by the power of two of their duration, so that slow instances
//! do not distort the averages of ordinary ones.

use super::breakdown::{Breakdown, MAX_CHILDREN};
use crate::cpu::CpuTime;
use crate::spans::Span;

#[derive(Clone, Default)]
struct Class {
    power: u32,
    count: u64,
    ns: u64,
    own_ns: u64,
    own_cpu: CpuTime,
    allocated_bytes: u64,
    children: Vec<ChildSum>,
}

#[derive(Clone, Copy)]
struct ChildSum {
    key: usize,
    calls: u64,
    ns: u64,
}

#[derive(Default)]
pub struct Classes(Vec<Class>);

/// The average instance of one class, scaled to the duration `ns`. The default has no duration.
#[derive(Default)]
pub struct Typical {
    pub ns: u64,
    class: Option<Class>,
}

impl Classes {
    #[inline]
    pub fn add(&mut self, span: &Span, breakdown: &Breakdown) {
        let class = self.class(power(span.duration_ns()));
        class.add(&Class {
            count: 1,
            ns: span.duration_ns(),
            own_ns: breakdown.own_ns(span),
            own_cpu: breakdown.own_cpu,
            allocated_bytes: span.allocated_bytes.unwrap_or(0),
            ..Class::default()
        });
        for child in &breakdown.children {
            class.add_child(ChildSum { key: child.event.key(), calls: child.calls, ns: child.ns });
        }
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|class| class.count).sum()
    }

    pub fn merge(&mut self, other: &Self) {
        for more in &other.0 {
            let class = self.class(more.power);
            class.add(more);
            more.children.iter().for_each(|&child| class.add_child(child));
        }
    }

    #[inline]
    fn class(&mut self, power: u32) -> &mut Class {
        let index = self.0.iter().position(|class| class.power == power).unwrap_or_else(|| {
            self.0.push(Class { power, ..Class::default() });
            self.0.len() - 1
        });
        &mut self.0[index]
    }

    /// The instances that took about `ns`.
    pub fn taking(&self, ns: u64) -> Typical {
        let nearest =
            self.0.iter().min_by_key(|class| (class.power.abs_diff(power(ns)), class.power));
        Typical { ns, class: nearest.filter(|_| ns > 0).cloned() }
    }
}

impl Class {
    /// Adds all but the children.
    #[inline]
    fn add(&mut self, more: &Self) {
        self.count += more.count;
        self.ns = self.ns.saturating_add(more.ns);
        self.own_ns = self.own_ns.saturating_add(more.own_ns);
        self.own_cpu.add(more.own_cpu);
        self.allocated_bytes = self.allocated_bytes.saturating_add(more.allocated_bytes);
    }

    #[inline]
    fn add_child(&mut self, more: ChildSum) {
        let has_room = self.children.len() < MAX_CHILDREN;
        match self.children.iter_mut().find(|sum| sum.key == more.key) {
            Some(sum) => {
                sum.calls += more.calls;
                sum.ns = sum.ns.saturating_add(more.ns);
            }
            None if has_room => self.children.push(more),
            None => {
                let least = self.children.iter_mut().min_by_key(|sum| sum.ns);
                if let Some(least) = least.filter(|least| least.ns < more.ns) {
                    *least = more;
                }
            }
        }
    }
}

#[inline]
fn power(ns: u64) -> u32 {
    ns.max(1).ilog2()
}

impl Typical {
    /// Whether the rings had an instance to learn from.
    pub fn has_instances(&self) -> bool {
        self.class.is_some()
    }

    pub fn own_ns(&self) -> u64 {
        self.class.as_ref().map_or(self.ns, |class| self.scaled(class, class.own_ns))
    }

    /// The part of `cpu` beyond what the typical instance spends in each state.
    pub fn extra_cpu(&self, cpu: CpuTime) -> CpuTime {
        let Some(class) = &self.class else { return cpu };
        let (usual, less) =
            (class.own_cpu, |ns: u64, sum| ns.saturating_sub(self.scaled(class, sum)));
        CpuTime {
            running_ns: less(cpu.running_ns, usual.running_ns),
            blocked_ns: less(cpu.blocked_ns, usual.blocked_ns),
            preempted_ns: less(cpu.preempted_ns, usual.preempted_ns),
            off_cpu_ns: less(cpu.off_cpu_ns, usual.off_cpu_ns),
        }
    }

    pub fn allocated_bytes(&self) -> Option<u64> {
        self.class.as_ref().map(|class| class.allocated_bytes / class.count)
    }

    /// The number and the time of the children with an event key. Zero if most instances have none.
    pub fn children(&self, key: usize) -> (u64, u64) {
        let found = self.class.as_ref().and_then(|class| {
            let sum = class.children.iter().find(|sum| sum.key == key)?;
            let calls = (sum.calls + class.count / 2) / class.count;
            (calls > 0).then(|| (calls, self.scaled(class, sum.ns)))
        });
        found.unwrap_or_default()
    }

    fn scaled(&self, class: &Class, part_ns: u64) -> u64 {
        let ns = u128::from(part_ns) * u128::from(self.ns) / u128::from(class.ns.max(1));
        ns.try_into().unwrap_or(u64::MAX)
    }
}
