//! Native stacks: taking them, saving them, and what the commands make of them.

#[cfg(target_os = "linux")]
mod crash;
mod explain;
mod export;
mod live;
mod profile;
mod saving;
mod stack;
mod unsampled;
