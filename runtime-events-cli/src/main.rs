//! The `rte` command.

fn main() {}
