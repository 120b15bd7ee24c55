//! `Histogram`: its percentiles, and its bytes when whole, shortened and damaged.

use proptest::prelude::*;
use runtime_events::EventPayload;
use runtime_events::payload::Histogram;

use crate::encoding::allocations::bytes_allocated_by;
use crate::support::{seeded, write};

fn of(samples: impl IntoIterator<Item = u64>) -> Histogram {
    let mut histogram = Histogram::new();
    samples.into_iter().for_each(|sample| histogram.record(sample));
    histogram
}

/// Samples of every size.
fn samples() -> impl Strategy<Value = Vec<u64>> {
    prop::collection::vec((any::<u64>(), 0..64).prop_map(|(bits, shift)| bits >> shift), 1..400)
}

/// One sample in each bucket.
fn everywhere() -> Vec<u64> {
    (0..32).chain((0..59).flat_map(|shift| (32..64).map(move |top| top << shift))).collect()
}

#[track_caller]
fn assert_describes(histogram: &Histogram, samples: &[u64]) {
    let mut sorted = samples.to_vec();
    sorted.sort_unstable();
    assert_eq!(histogram.count(), sorted.len() as u64);
    assert_eq!(histogram.sum(), sorted.iter().map(|&sample| u128::from(sample)).sum());
    assert_eq!(
        [histogram.min(), histogram.max()],
        [sorted.first(), sorted.last()].map(|s| s.copied())
    );
    for per_mille in (0..=1000).step_by(37).chain([500, 990, 999, 1000]) {
        let truth = sorted[(sorted.len() * per_mille).div_ceil(1000).saturating_sub(1)];
        let found = histogram.percentile(per_mille as f64 / 10.0).unwrap();
        let allowed = truth as f64 * histogram.relative_error();
        assert!(found.abs_diff(truth) as f64 <= allowed, "{per_mille}‰ is {truth}, not {found}");
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn decoded_parts_merge_into_the_histogram_of_the_whole(first in samples(), second in samples()) {
        let mut merged = Histogram::new();
        for part in [&first, &second] {
            merged.merge(&write(&of(part.clone())).read::<Histogram>().unwrap());
        }
        let all = [first, second].concat();
        prop_assert_eq!(merged.relative_error(), 1.0 / 64.0);
        assert_describes(&merged, &all);
        prop_assert_eq!(merged, of(all));
    }

    #[test]
    fn a_crowded_payload_keeps_its_stated_bound_or_is_omitted(samples in samples(), more in samples()) {
        let histogram = of(samples.clone());
        let roomy = write(&([0_u8; 3700], &histogram));
        let mut decoded = roomy.read::<([u8; 3700], Histogram)>().unwrap().1;
        prop_assert_eq!(roomy.fit == "Truncated", decoded.relative_error() > 1.0 / 64.0);
        assert_describes(&decoded, &samples);

        more.iter().for_each(|&sample| decoded.record(sample));
        assert_describes(&write(&decoded).read::<Histogram>().unwrap(), &[samples, more].concat());
        prop_assert_eq!(write(&([0_u8; 3925], &histogram)).fit, "Omitted");
    }

    #[test]
    fn damage_gives_an_error_or_a_consistent_histogram(samples in samples(), at: usize, flip in 1_u8..) {
        let mut written = write(&of(samples));
        let at = at % written.bytes.len();
        written.bytes[at] ^= flip;
        if let Ok(histogram) = written.read::<Histogram>() {
            let counted: u64 = histogram.buckets().map(|(_, count)| count).sum();
            prop_assert_eq!(counted, histogram.count());
            prop_assert!((histogram.min()..=histogram.max()).contains(&histogram.percentile(50.0)));
        }
    }
}

#[test]
fn small_samples_are_exact_and_no_samples_have_no_percentile() {
    let mut histogram = of((0..1000).map(|number| number / 999 * 60 + number % 2));
    let percentiles = [0.0, 50.0, 50.1, 99.9, 100.0].map(|percent| histogram.percentile(percent));
    assert_eq!(percentiles, [0, 0, 1, 1, 61].map(Some));
    assert_eq!([-1.0, 100.1, f64::NAN].map(|percent| histogram.percentile(percent)), [None; 3]);
    histogram.clear();
    assert_eq!((histogram.percentile(50.0), histogram.min()), (None, None));
    assert_eq!(write(&histogram).read::<Histogram>().unwrap(), Histogram::new());
    histogram.record(1);
    assert_eq!(histogram, of([1]));
}

#[test]
fn a_full_histogram_fits_alone_and_widens_its_buckets_as_counts_grow() {
    let mut histogram = of(everywhere());
    for doublings in 0..70 {
        let written = write(&histogram);
        assert_eq!(written.fit, if doublings < 14 { "Whole" } else { "Truncated" });
        let decoded = written.read::<Histogram>().unwrap();
        assert_eq!(decoded.count(), histogram.count());
        assert!(decoded.relative_error() <= 1.0 / 8.0);
        histogram.merge(&histogram.clone());
    }
    assert_eq!(histogram.count(), u64::MAX);
}

#[test]
fn recording_encoding_and_clearing_allocate_nothing() {
    let (mut histogram, samples) = (Histogram::new(), everywhere());
    let allocated = bytes_allocated_by(|| {
        samples.iter().for_each(|&sample| histogram.record(sample));
        let three = [&histogram; 3];
        assert!(runtime_events::__private::with_encoded(&three, |encoded| encoded.len) > 1000);
        histogram.clear();
    });
    assert_eq!(allocated, 0);
}

#[test]
fn the_bytes_are_as_documented() {
    let written = write(&of([3, 3, 4, 100].into_iter().chain([3; 128])));
    let expected =
        r#"{"count":132,"sum":494,"min":3,"max":100,"precision":5,"buckets":[130,1,1,0,77,1]}"#;
    assert_eq!(written.json(), expected);
}

#[test]
fn a_schema_finds_histograms_by_their_fields() {
    #[derive(EventPayload)]
    enum Side {
        Read(Histogram),
    }
    #[derive(EventPayload)]
    struct Report<'a> {
        label: &'a str,
        listed: Vec<Histogram>,
        absent: Option<Histogram>,
        pair: (u8, Option<&'a Histogram>),
        side: Side,
    }
    let (listed, side) = (vec![of([1])], Side::Read(of([3])));
    let written =
        write(&Report { label: "x", listed, absent: None, pair: (9, Some(&of([2]))), side });
    let mut found = Vec::new();
    let mut keep = |path: &str, samples: Histogram| found.push(format!("{path}={}", samples.sum()));
    written.schema.each_histogram(&written.bytes, &mut keep).unwrap();
    assert_eq!(found, ["pair.1=2", "side.Read=3"]);
    assert_eq!(write(&vec![of([1])]).schema.measure(), None);
}
