fn main() {
    let _ = runtime_events::spanned!("db.query");
}
