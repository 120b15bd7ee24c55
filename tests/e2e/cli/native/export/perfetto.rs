//! Samples, as Perfetto's trace processor reads them.

use std::process::Command;

use super::{Profiled, unnamed};
use crate::support::{Run, repository};

/// Exports a trace, and returns the rows of a query that has one column. There must be no problems.
fn query(run: &Profiled, args: &[&str], select: &str) -> Vec<String> {
    run.sandbox.rte(&[&["export", "-o", "a.pftrace"], args].concat()).text();
    let sql = format!(
        "include perfetto module linux.perf.samples;
         select 'problem: ' || name as row from stats
           where value > 0 and (severity != 'info' or name like '%error%' or name like '%invalid%')
         union all select * from ({select} order by 1)"
    );
    let mut command = Command::new(repository(".ci/perfetto-query"));
    let rows = Run::of(command.arg(run.sandbox.path("a.pftrace")).arg(sql));
    rows.text().lines().skip(1).map(String::from).collect()
}

/// The stacks that the UI's flame graph shows, each with its count.
const STACKS: &str = "
    with recursive frame as (
        select *, name || coalesce('@' || source_file || ':' || line_number, '') as text
        from linux_perf_samples_summary_tree),
      stack as (
        select id, text, self_count from frame where parent_id is null
        union all select frame.id, stack.text || ' > ' || frame.text, frame.self_count
        from frame join stack on frame.parent_id = stack.id)
    select text || ' ' || self_count from stack where self_count > 0";

const BY_THREAD: &str = "
    select process.name || ' ' || thread.name || ' ' || count(*)
    from perf_sample join thread using (utid) join process using (upid) group by utid";

#[test]
#[ignore = "needs Perfetto's trace processor"]
fn stacks_have_their_names_lines_and_state() {
    let run = Profiled::with_usual_samples();
    let start = "_start > std::rt::lang_start";
    let task = format!(
        "{start} > app::main > tokio::runtime::Runtime::block_on > tokio::runtime::task::raw::poll"
    );
    let expected = [
        format!("(blocked) > {start} > app::main > blocked in `futex` 3"),
        format!(
            "(blocked) > {task} > app::handle > std::fs::read > std::sys::read > read > \
             blocked in `read` on the file /tmp/a;\\nb 5"
        ),
        "(running) > (outer frames missing) > app::walk > app::walk 3".into(),
        format!(
            "(running) > {task} > app::handle@src/app.rs:42 > app::check@src/app.rs:7 > regex::find 12"
        ),
        format!("(running) > {start} > app::spin > {} 4", unnamed()),
        format!("(running) > {start} > mio::poll 5"),
    ];
    let mut expected = expected.to_vec();
    expected.sort();
    assert_eq!(query(&run, &["run.rte"], STACKS), expected);

    let mappings = "select name || ' ' || build_id from stack_profile_mapping where build_id != ''";
    assert_eq!(query(&run, &["run.rte"], mappings), [format!("/srv/app {}", "ab".repeat(20))]);
}

#[test]
#[ignore = "needs Perfetto's trace processor"]
fn samples_are_on_their_threads_and_inside_their_spans() {
    let run = Profiled::with_usual_samples();
    let expected = ["scenario left 3", "scenario ringless 4", "scenario scenario 25"];
    assert_eq!(query(&run, &["run.rte"], BY_THREAD), expected);
    assert_eq!(query(&run, &["run.rte", "--time=blocked"], BY_THREAD), ["scenario scenario 8"]);
    let expected = ["scenario ringless 4", "scenario scenario 5"];
    assert_eq!(query(&run, &["run.rte", "--to=15ms"], BY_THREAD), expected);

    let by_span = "
        select slice.name || ' ' || count(*) from perf_sample
        join thread_track using (utid) join slice on track_id = thread_track.id
        where perf_sample.ts between slice.ts and slice.ts + dur group by slice.name";
    let expected = ["chore 3", "request 17", "tokio.park 5", "validate 17"];
    assert_eq!(query(&run, &["run.rte"], by_span), expected);
}

#[test]
#[ignore = "needs Perfetto's trace processor"]
fn each_process_has_the_lines_of_a_shared_binary() {
    let [run, other] = [(); 2].map(|()| Profiled::with_usual_samples());
    let inputs = ["run.rte", &other.sandbox.path("run.rte").display().to_string()];
    let inlined = "select sum(cumulative_count) from linux_perf_samples_summary_tree
        where name = 'app::check' and line_number = 7";
    assert_eq!(query(&run, &inputs, inlined), ["24"]);
}
