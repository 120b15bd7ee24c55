//! `rte top`: a view that fills the terminal, or else one report after another.

mod capture;
mod controls;
mod draw;
mod grid;
mod panes;
mod reports;
mod screen;
mod terminal;
#[cfg(test)]
mod tests;

pub use reports::Reports;
pub use screen::Screen;
