//! Payloads: what is written for a value, and what is read back.

mod derive;
mod support;
