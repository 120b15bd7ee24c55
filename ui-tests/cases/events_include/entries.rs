use runtime_events::events;

#[events(include("db"))]
mod malformed {}

#[events(include(crate::net))]
mod elsewhere {}

#[events(include(db))]
mod empty {
    pub mod db {}
}

#[events(include(db))]
mod clashing {
    #[runtime_events::event("retry")]
    pub struct Retry;

    pub mod db {
        #[runtime_events::event("db.retry")]
        pub struct Retry;
    }
}

fn main() {}
