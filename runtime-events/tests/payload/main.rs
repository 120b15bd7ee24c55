//! Payloads: what is written for a value, and what is read back.

mod allocations;
mod damage;
mod derive;
#[path = "../common/fussy.rs"]
mod fussy;
mod hand_written;
mod limits;
mod properties;
mod recording;
mod sample;
mod skew;
mod std_types;
mod support;
mod texts;
