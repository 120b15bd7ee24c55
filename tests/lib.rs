//! Code shared by the end-to-end tests and the programs that they run, and the docs' doc tests.

/// The line that a scenario prints when it reaches a [`checkpoint`].
pub const CHECKPOINT: &str = "checkpoint";

/// The environment variable that makes a scenario use a simulated clock.
pub const SIMULATED_CLOCK: &str = "SCENARIO_SIMULATED_CLOCK";

/// The environment variable that makes a scenario go on for an hour, and overwrite its rings.
pub const AN_HOUR_LATER: &str = "SCENARIO_AN_HOUR_LATER";

/// The numbers that the scenario `secrets` records, and `--redact` must keep out.
pub const SECRET_NUMBERS: [u64; 5] = [
    73_518_642_091_137,
    84_629_753_102_248,
    95_730_864_213_359,
    16_841_975_324_461,
    27_952_186_435_573,
];
/// The same for the trace id of its requests.
pub const SECRET_TRACE_ID: &str = "5ec2e75ec2e75ec2e75ec2e75ec2e7ab";

/// Pauses a scenario until the test writes a line to its standard input, or closes it.
pub fn checkpoint() {
    println!("{CHECKPOINT}");
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

/// Makes rustdoc compile and run the examples in these pages.
#[cfg(doctest)]
mod docs {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/guides/from-tracing.md")]
    struct FromTracing;
    #[doc = include_str!("../docs/guides/instrumenting.md")]
    struct Instrumenting;
    #[doc = include_str!("../docs/library/analysis.md")]
    struct Analysis;
    #[doc = include_str!("../docs/library/consuming.md")]
    struct Consuming;
    #[doc = include_str!("../docs/library/events-and-spans.md")]
    struct EventsAndSpans;
    #[doc = include_str!("../docs/library/histograms.md")]
    struct Histograms;
    #[doc = include_str!("../docs/library/payloads.md")]
    struct Payloads;
    #[doc = include_str!("../docs/library/sources.md")]
    struct Sources;
    #[doc = include_str!("../docs/formats/payload.md")]
    struct PayloadFormat;
}
