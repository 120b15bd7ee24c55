//! Tells a change from noise. All ratios here are natural logarithms, so 0.1 is about 10%.
//!
//! Instances are not independent: a busy machine slows long stretches of a run, or all of it. So a
//! figure is as uncertain as it differs between stretches, however many instances it has. But a
//! busy machine leaves the fastest instances nearly alone, while slower code slows those too.

use super::statistic::Statistic;
use super::summary::SpanFigures;
use crate::stats::Distribution;

/// A run is steady if its stretches differ by less than this.
const STEADY: f64 = 0.05;
/// The fractions that stand for the fastest instances.
const FASTEST: [f64; 4] = [0.0, 0.05, 0.1, 0.25];
/// With fewer instances than this, a tenth of them is too few to stand for the fastest.
const FEW: f64 = 100.0;
/// This many of the very fastest instances may be luck.
const LUCKY: f64 = 3.0;
/// Instances this many times faster than the median do other work, such as returning an error.
const SHORTCUT: f64 = 8.0;
/// A duration that is this many times another is far beyond it.
const FAR: f64 = 3.0;
/// The tenth of the instances just below the median took the same time, if they are within this.
const FLAT: f64 = 0.03;
/// This many instances can show a rise, if all are far beyond the old ones.
const HANDFUL: u64 = 3;

/// What the evidence says about a rise of one statistic, before the machine's drift is allowed for.
#[derive(Clone, Copy)]
pub(super) struct Rise {
    /// The least rise, by the statistic itself and by the fastest instances.
    pub least: [f64; 2],
    /// The same as measured, with no allowance for noise.
    pub measured: [f64; 2],
    /// The least noise that any comparison has.
    pub floor: f64,
}

/// A figure of one run, and how far below and above it the true one may be.
struct Estimate {
    value: f64,
    below: f64,
    above: f64,
    /// The standard deviation between stretches.
    spread: f64,
}

pub(super) fn log(amount: f64) -> f64 {
    amount.max(1.0).ln()
}

/// `None` if a run lacks the statistic or its distribution. Swap the runs for a fall.
pub(super) fn rise(from: &SpanFigures, to: &SpanFigures, statistic: Statistic) -> Option<Rise> {
    let (old, new) = (estimate(from, statistic)?, estimate(to, statistic)?);
    let measured = new.value - old.value;
    let least = measured - old.above.hypot(new.below);
    let count = from.count as f64;
    // The jitter of a probe, and the cache misses of code that seldom runs.
    let jitter_ns = 10.0 + 2000.0 / count.max(1.0).sqrt();
    let (share, amount) = match statistic {
        Statistic::Percentile(..=75.0) => (0.02, jitter_ns),
        _ if statistic.is_time() => (0.05, jitter_ns),
        Statistic::BytesPerCall => (0.01, 4.0),
        _ => (0.01, 0.0),
    };
    let floor = share + (amount / old.value.exp()).ln_1p();
    if !matches!(statistic, Statistic::Percentile(..=75.0)) {
        return Some(Rise { least: [least, f64::MIN], measured: [measured; 2], floor });
    }

    let skipped = shortcuts([from, to])?;
    let luck = LUCKY / count + 2.0 * (skipped * (1.0 - skipped) / count).sqrt();
    let fast_rises = |luck: f64| {
        let rise = |at: f64| Some(log(to.quantile(at)?) - log(from.quantile(at + luck)?));
        FASTEST.map(|fraction| rise(skipped + fraction).unwrap_or(0.0))
    };
    let [of_min, of_p5, of_p10, of_p25] = fast_rises(0.0);
    let is_steady = old.spread.max(new.spread) < STEADY;
    // Unless the runs are steady, the median may have risen only because the machine was busier.
    let by_median = if is_steady { least } else { least.min(of_p5).min(of_p10) };
    let by_median = new_level(from, to).map_or(by_median, |rise| by_median.max(rise.min(measured)));
    // For the same reason, the old median may be far above what a quiet machine would give.
    let inflation = if old.spread < STEADY { 0.0 } else { old.value - log(from.quantile(0.1)?) };
    let most = measured + old.below.max(inflation).hypot(new.above);
    let [unlucky_min, unlucky_p5, ..] = fast_rises(luck);
    let next = if count < FEW { of_p10.min(of_p25) } else { of_p10 };
    let by_fastest = most.min(unlucky_min).min(unlucky_p5).min(next);
    // What looks like a shortcut may be the work without its queue, and load does move the rest.
    let by_fastest = if skipped > 0.0 { f64::MIN } else { by_fastest };
    Some(Rise { least: [by_median, by_fastest], measured: [measured, of_min.min(of_p5)], floor })
}

/// The least rise, if most stretches of `to` are far above all of `from`, at a level of their
/// own. Load can triple a median too, but it scatters both the stretches and the instances.
fn new_level(from: &SpanFigures, to: &SpanFigures) -> Option<f64> {
    let highest_ns = from.distribution.as_ref()?.stretches.p50_ns.iter().max()?;
    let mut medians = to.distribution.as_ref()?.stretches.p50_ns.clone();
    medians.sort_unstable();
    let most = &medians[medians.len().saturating_sub(1) / 2..];
    let rise = log(to.p50_ns.min(*most.first()?) as f64) - log(from.p50_ns.max(*highest_ns) as f64);
    let is_flat = log(to.quantile(0.5)?) - log(to.quantile(0.4)?) < FLAT;
    (rise > FAR.ln() && (is_flat || deviation(most) < STEADY)).then_some(rise)
}

/// The least and the most that a duration has risen, if every instance of `to` is far beyond all of
/// `from`. In a run of fixed length, such a rise is itself why few instances are left.
pub(super) fn far_beyond(from: &SpanFigures, to: &SpanFigures) -> Option<[f64; 2]> {
    let least = log(to.min_ns? as f64) - log(from.max_ns as f64);
    let most = log(to.max_ns as f64) - log(from.min_ns? as f64);
    (to.count >= HANDFUL && least > FAR.ln()).then_some([least, most.max(least)])
}

/// The fraction of the instances that take a shortcut, in the run that has more of them.
fn shortcuts(runs: [&SpanFigures; 2]) -> Option<f64> {
    let [old, new] = runs.map(|run| {
        let limit_ns = run.p50_ns as f64 / SHORTCUT;
        let durations = &run.distribution.as_ref()?.percentiles_ns;
        Distribution::PERCENTILES.get(durations.partition_point(|&ns| (ns as f64) < limit_ns))
    });
    Some(old?.max(*new?) / 100.0)
}

fn estimate(span: &SpanFigures, statistic: Statistic) -> Option<Estimate> {
    let stretches = &span.distribution.as_ref()?.stretches;
    let (value, count) = (log(span.value(statistic)? as f64), span.count as f64);
    let spread = deviation(match statistic {
        Statistic::Percentile(..=75.0) => &stretches.p50_ns,
        Statistic::Percentile(..=95.0) => &stretches.p90_ns,
        Statistic::Percentile(_) => &stretches.p99_ns,
        Statistic::Mean | Statistic::Total => &stretches.mean_ns,
        Statistic::SelfPerCall => &stretches.self_ns,
        Statistic::BytesPerCall => &stretches.allocated_bytes,
        _ => &[],
    });
    let (below, above) = match statistic {
        // Two standard errors of the percentile's rank.
        Statistic::Percentile(percent) => {
            let fraction = percent / 100.0;
            let error = 2.0 * (fraction * (1.0 - fraction) / count).sqrt();
            let [low, high] = [-error, error].map(|error| span.quantile(fraction + error).map(log));
            (value - low?, high? - value)
        }
        // What the count would vary by, if instances came at random.
        Statistic::Count | Statistic::Total => (count.sqrt().recip(), count.sqrt().recip()),
        _ => (0.0, 0.0),
    };
    // One stall can make up a mean, and then is in one stretch only.
    let stalls = match statistic {
        Statistic::Mean => value - log(median(&stretches.mean_ns)),
        Statistic::SelfPerCall => value - log(median(&stretches.self_ns)),
        Statistic::Total => log(span.mean_ns? as f64) - log(median(&stretches.mean_ns)),
        _ => 0.0,
    };
    Some(Estimate { value, below: below.max(spread).max(stalls), above: above.max(spread), spread })
}

pub(super) fn median(figures: &[u64]) -> f64 {
    let mut sorted = figures.to_vec();
    sorted.sort_unstable();
    sorted.get(sorted.len().saturating_sub(1) / 2).map_or(0.0, |&figure| figure as f64)
}

fn deviation(figures: &[u64]) -> f64 {
    let (logs, count) = (figures.iter().map(|&figure| log(figure as f64)), figures.len() as f64);
    let mean = logs.clone().sum::<f64>() / count.max(1.0);
    (logs.map(|log| (log - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0)).sqrt()
}
