//! runtime-events, measured through its public macros. Each run takes one measurement.

mod followed;
mod latency;
mod probes;
mod read;
mod served;
mod threads;
mod write;

fn main() {
    let number = |text: &str| text.parse().expect("a whole number");
    match harness::arguments()[..] {
        ["read", case] => read::measure(case),
        ["threads"] => threads::measure(),
        ["latency", "flat-out"] => latency::flat_out(),
        ["latency", "sparse"] => latency::sparse(),
        ["latency", "first"] => latency::first_events(),
        ["latency", "start"] => latency::start(),
        ["flat-out", records] => followed::flat_out(number(records)),
        ["paced", records, per_second] => followed::paced(number(records), number(per_second)),
        ["mostly-idle"] => served::mostly_idle(),
        ["brief", requests] => served::brief(number(requests)),
        ["count", mode, case, calls] => write::count(mode, case, number(calls)),
        [mode, case] => write::measure(mode, case),
        _ => panic!("unknown arguments: `benches/run` starts this program"),
    }
}
