//! Measures runtime-events through its public macros. Each run takes one measurement.

mod followed;
mod history;
mod latency;
mod probes;
mod read;
mod served;
mod shapes;
mod threads;
mod write;

fn main() {
    let number = |text: &str| text.parse().expect("a whole number");
    match harness::arguments()[..] {
        ["read", case] => read::measure(case),
        ["threads"] => threads::measure(),
        ["latency", "full-speed"] => latency::full_speed(),
        ["latency", "sparse"] => latency::sparse(),
        ["latency", "sparse-in-span"] => latency::sparse_in_span(),
        ["latency", "first"] => latency::first_events(),
        ["latency", "start"] => latency::start(),
        ["full-speed", records] => followed::full_speed(number(records)),
        ["paced", records, per_second] => followed::paced(number(records), number(per_second)),
        ["history", "slow-ends"] => history::slow_ends(),
        ["history", "memory", names, threads, open] => {
            history::memory(number(names), number(threads), number(open))
        }
        ["mostly-idle"] => served::mostly_idle(),
        ["short-lived", requests] => served::short_lived(number(requests)),
        ["shape", shape, size] => shapes::write(shape, number(size)),
        ["count", mode, case, calls] => write::count(mode, case, number(calls)),
        [mode, case] => write::measure(mode, case),
        _ => panic!("unknown arguments: `benches/run` starts this program"),
    }
}
