//! The macros, judged by the records that they write.

#![cfg(all(recording, not(feature = "off")))]

mod drop_order;
mod events;
mod fields;
mod functions;
#[path = "../common/fussy.rs"]
mod fussy;
mod futures;
mod hygiene;
mod impl_blocks;
mod one_name_twice;
mod results;
mod returned_futures;
mod strict_lints;
mod support;
mod switched_off;
