//! Reading this process from inside: the only code that uses both the producer and the consumer.

mod cursor;
pub mod testing;
