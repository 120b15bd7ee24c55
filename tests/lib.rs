//! Code shared by the end-to-end tests and the programs that they run, and the docs' doc tests.

/// The line that a scenario prints when it reaches a [`checkpoint`].
pub const CHECKPOINT: &str = "checkpoint";

/// The environment variable that makes a scenario use a simulated clock.
pub const SIMULATED_CLOCK: &str = "SCENARIO_SIMULATED_CLOCK";

/// The environment variable that makes a scenario go on for an hour, and overwrite its rings.
pub const AN_HOUR_LATER: &str = "SCENARIO_AN_HOUR_LATER";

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
