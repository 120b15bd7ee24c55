use runtime_events::event;

#[event("cache.hit")]
struct Hit<T>(T);

fn main() {
    Hit(1).emit();
}
