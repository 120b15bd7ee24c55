#[runtime_events::events]
mod git {
    #[runtime_events::event("git.tag")]
    pub struct Tag;
}

fn main() {
    git::Tag.emit();
}
