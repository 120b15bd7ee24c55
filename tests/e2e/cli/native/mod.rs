//! Native stacks: taking them, saving them, and what the commands make of them.

mod saving;
mod stack;
