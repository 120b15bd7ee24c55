//! Starts Redis and the back service. Each stops when its standard input is closed, and so also if
//! this process is killed.

use std::env;
use std::io::{BufRead, BufReader};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::{Child, Command, Stdio};

use tokio::net::TcpSocket;

use crate::back;
use crate::work::{Failure, Result};

/// Redis does not read its input, so a shell does that for it.
const RUN_REDIS: &str = r#"redis-server "$@" & exec >&-; read -r line; kill $! 2>&-; wait"#;

pub struct Server {
    pub address: SocketAddr,
    _process: Process,
}

struct Process(Child);

impl Process {
    fn start(command: &mut Command) -> Result<Self> {
        Ok(Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?))
    }

    fn output(&mut self) -> impl Iterator<Item = String> {
        let lines = self.0.stdout.as_mut().map(|stdout| BufReader::new(stdout).lines());
        lines.into_iter().flatten().map_while(|line| line.ok())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // This closes the process's input first.
        _ = self.0.wait();
    }
}

pub fn start_redis() -> Result<Server> {
    if let Err(error) = Command::new("redis-server").arg("--version").output() {
        return Err(Failure(format!(
            "cannot run `redis-server`: {error}; install it, as with `apt-get install redis-server`"
        )));
    }
    // Redis cannot choose a free port. This reserves one, in a way that still lets Redis bind it.
    let reserved = TcpSocket::new_v4()?;
    reserved.set_reuseaddr(true)?;
    reserved.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    let address = reserved.local_addr()?;
    let mut command = Command::new("sh");
    command.args(["-c", RUN_REDIS, "sh", "--bind", "127.0.0.1"]);
    command.args(["--port", &address.port().to_string(), "--save", "", "--appendonly", "no"]);
    // A name of its own, so that Redis does not load a `dump.rdb` that happens to be here.
    command.args(["--dbfilename", "services-example-unused.rdb"]);
    let (mut process, mut log) = (Process::start(&mut command)?, String::new());
    let is_ready = |line: String| {
        log = format!("{log}\n{line}");
        line.contains("Ready to accept connections")
    };
    if !process.output().any(is_ready) {
        return Err(Failure(format!("`redis-server` did not start:{log}")));
    }
    Ok(Server { address, _process: process })
}

pub fn start_back() -> Result<Server> {
    let mut process = Process::start(Command::new(env::current_exe()?).arg(back::FLAG))?;
    let line = process.output().next().ok_or(Failure("the back service did not start".into()))?;
    Ok(Server { address: line.parse()?, _process: process })
}
