//! Where the time goes in an ordinary instance of a span.
//!
//! Instances are summed in classes, by the power of two of their duration, so that slow instances
//! do not distort the averages of ordinary ones.

use super::breakdown::{Breakdown, MAX_CHILDREN};
use crate::spans::Span;

#[derive(Default)]
struct Class {
    power: u32,
    count: u64,
    ns: u64,
    own_ns: u64,
    allocated_bytes: u64,
    children: Vec<ChildSum>,
}

struct ChildSum {
    key: usize,
    calls: u64,
    ns: u64,
}

#[derive(Default)]
pub struct Classes(Vec<Class>);

/// The average instance of one class, scaled to the duration `ns`. The default has no duration.
#[derive(Clone, Copy, Default)]
pub struct Typical<'a> {
    pub ns: u64,
    class: Option<&'a Class>,
}

impl Classes {
    #[inline]
    pub fn add(&mut self, span: &Span, breakdown: &Breakdown) {
        let power = power(span.duration_ns());
        let index = self.0.iter().position(|class| class.power == power).unwrap_or_else(|| {
            self.0.push(Class { power, ..Class::default() });
            self.0.len() - 1
        });
        let class = &mut self.0[index];
        class.count += 1;
        class.ns = class.ns.saturating_add(span.duration_ns());
        class.own_ns = class.own_ns.saturating_add(breakdown.own_ns(span));
        class.allocated_bytes =
            class.allocated_bytes.saturating_add(span.allocated_bytes.unwrap_or(0));
        for child in &breakdown.children {
            let (key, calls, ns) = (child.event.key(), child.calls, child.ns);
            let has_room = class.children.len() < MAX_CHILDREN;
            match class.children.iter_mut().find(|sum| sum.key == key) {
                Some(sum) => {
                    sum.calls += calls;
                    sum.ns = sum.ns.saturating_add(ns);
                }
                None if has_room => class.children.push(ChildSum { key, calls, ns }),
                None => {
                    let least = class.children.iter_mut().min_by_key(|sum| sum.ns);
                    if let Some(least) = least.filter(|least| least.ns < ns) {
                        *least = ChildSum { key, calls, ns };
                    }
                }
            }
        }
    }

    /// The instances that took about `ns`.
    pub fn taking(&self, ns: u64) -> Typical<'_> {
        let nearest =
            self.0.iter().min_by_key(|class| (class.power.abs_diff(power(ns)), class.power));
        Typical { ns, class: nearest.filter(|_| ns > 0) }
    }
}

#[inline]
fn power(ns: u64) -> u32 {
    ns.max(1).ilog2()
}

impl Typical<'_> {
    pub fn own_ns(self) -> u64 {
        self.class.map_or(self.ns, |class| self.scaled(class, class.own_ns))
    }

    pub fn allocated_bytes(self) -> Option<u64> {
        self.class.map(|class| class.allocated_bytes / class.count)
    }

    /// The number and the time of the children with an event key. Zero if most instances have none.
    pub fn children(self, key: usize) -> (u64, u64) {
        let found = self.class.and_then(|class| {
            let sum = class.children.iter().find(|sum| sum.key == key)?;
            let calls = (sum.calls + class.count / 2) / class.count;
            (calls > 0).then(|| (calls, self.scaled(class, sum.ns)))
        });
        found.unwrap_or_default()
    }

    fn scaled(self, class: &Class, part_ns: u64) -> u64 {
        let ns = u128::from(part_ns) * u128::from(self.ns) / u128::from(class.ns.max(1));
        ns.try_into().unwrap_or(u64::MAX)
    }
}
