//! The full-screen view of `rte top`.

mod capture;
mod controls;
mod draw;
mod grid;
mod session;
mod terminal;
#[cfg(test)]
mod tests;

pub use session::Screen;
