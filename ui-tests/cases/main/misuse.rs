#[runtime_events::main]
fn not_async() {}

#[runtime_events::main(flavor = "single_thread")]
async fn unknown_flavor() {}

#[runtime_events::main(flavor = "current_thread", worker_threads = 2)]
async fn wrong_flavor() {}

#[runtime_events::main(worker_threads = 0)]
async fn no_worker() {}

#[runtime_events::main(threads = 2)]
async fn unknown_option() {}

fn main() {}
