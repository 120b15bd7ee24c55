//! With `--by`, the baseline that an instance should be compared with, and how a finding says
//! whether it was.

use runtime_events::Value;

use crate::explain::collect::breakdown::FinishedSpan;
use crate::explain::kind::{Baseline, Kind, Kinds};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Wanted {
    baseline: Baseline,
    /// A span around it may have recorded the field after it began.
    may_be_late: bool,
}

pub struct Chosen {
    /// What all the peers have: `` `tenant: acme` ``.
    pub shared: Option<String>,
    pub is_one_value: bool,
    /// Why the peers have any value.
    pub doubt: Option<String>,
}

impl Wanted {
    /// `None` without `--by`, or if the field has no bearing on this span.
    pub fn of(
        finished: &FinishedSpan,
        fields: &[Value],
        kinds: &Kinds,
        mut namesakes: impl Iterator<Item = Kind>,
    ) -> Option<Self> {
        let (baselines, variant) = (kinds.baselines.as_ref()?, finished.kind.variant);
        let is_cut = finished.kept.as_ref().is_some_and(|kept| !kept.has_whole_fields);
        let own = baselines.settled(finished.event.name(), fields);
        let baseline = match own.unwrap_or(kinds.variant(variant).baseline) {
            Baseline::Absent if is_cut || finished.partial => Baseline::Unknown,
            known => known,
        };
        let may_be_late = own.is_none() && kinds.has_late_baseline_around(variant);
        let has_bearing = is_cut && baseline == Baseline::Unknown
            || may_be_late
            || namesakes.any(|other| kinds.variant(other.variant).baseline != Baseline::Absent);
        has_bearing.then_some(Self { baseline, may_be_late })
    }

    pub fn has(self, kinds: &Kinds, other: Kind) -> bool {
        kinds.variant(other.variant).baseline == self.baseline
    }

    /// Whether a history's key, such as `tenant: acme`, is a value of the field.
    pub fn is_key(kinds: &Kinds, key: Option<&str>) -> bool {
        let name = key.and_then(|key| key.split_once(": "));
        (kinds.baselines.as_ref().zip(name))
            .is_some_and(|(baselines, (name, _))| name.eq_ignore_ascii_case(baselines.field.name()))
    }

    /// The peers are those of this baseline if `is_own`, and the history's if `is_lifetime`.
    pub fn chosen(self, kinds: &Kinds, is_own: bool, is_lifetime: bool) -> Option<Chosen> {
        let baselines = kinds.baselines.as_ref()?;
        let (field, value) = (baselines.field.name(), baselines.describe(self.baseline));
        let why = match self.baseline {
            _ if self.may_be_late => Some("it may be recorded only after this span begins".into()),
            _ if is_own => None,
            Baseline::Unknown => Some("its own value was lost or cut".into()),
            Baseline::Other => Some("its value is past the limit on values".into()),
            _ if is_lifetime => Some(format!(
                "too few that were read have {value} (RUNTIME_EVENTS_HISTORY_KEY={field} keeps \
                 totals for each value of a span's own field)"
            )),
            _ => Some(format!("too few have {value} to know what is typical of those")),
        };
        Some(Chosen {
            is_one_value: why.is_none() && matches!(self.baseline, Baseline::Value(_)),
            shared: why.is_none().then_some(value),
            doubt: why.map(|why| format!("not divided by `{field}`, since {why}")),
        })
    }
}
