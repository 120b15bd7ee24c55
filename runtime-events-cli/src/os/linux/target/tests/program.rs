//! The program that the tests build and look at. Each line of its input is `WAIT [ARGUMENT]`, and
//! starts a thread of that name. The thread prints its id and a detail, then blocks for good.

use std::ffi::{CString, c_char, c_void};
use std::hint::black_box;
use std::io::{Read, Write, stdin};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Stdio};
use std::sync::{Condvar, Mutex, mpsc};
use std::time::Duration;
use std::{fs, ptr, thread};

static ACCOUNTS: Mutex<()> = Mutex::new(());
static HAS_WORK: Condvar = Condvar::new();

unsafe extern "C" {
    safe fn gettid() -> i32;
    safe fn pause() -> i32;
    safe fn flock(descriptor: i32, operation: i32) -> i32;
    fn clock_gettime(clock: i32, time: *mut c_void) -> i32;
    fn dlclose(library: *mut c_void) -> i32;
    fn dlopen(path: *const c_char, flags: i32) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> extern "C" fn(extern "C" fn());
    fn prctl(option: i32, value: u64) -> i32;
    fn sigaction(signal: i32, action: *const [usize; 19], old: *mut c_void) -> i32;
    fn syscall(number: i64, ...) -> i64;
}

fn main() {
    let held = ACCOUNTS.lock();
    loop {
        let mut line = String::new();
        stdin().read_line(&mut line).unwrap();
        let (wait, argument) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        let (wait, argument) = (wait.to_owned(), argument.to_owned());
        match wait.as_str() {
            "" => break,
            "end_main" => {
                ready("");
                unsafe { syscall(60, 0) };
            }
            _ => {}
        }
        let builder = thread::Builder::new().name(wait.clone());
        builder.spawn(move || black_box(outer(&wait, &argument))).unwrap();
    }
    std::mem::forget(held);
}

#[inline(never)]
fn outer(wait: &str, argument: &str) -> u8 {
    inner(wait, argument);
    black_box(0)
}

#[inline(never)]
fn inner(wait: &str, argument: &str) {
    let byte = &mut [0];
    match wait {
        "sleep" => (ready(""), thread::sleep(Duration::from_secs(3600))).1,
        "tail_call" => ends_in_a_jump(),
        "twin" if argument.is_empty() => first_twin(),
        "twin" => second_twin(),
        "lock" => (ready(""), drop(ACCOUNTS.lock())).1,
        "condvar" => (ready(""), drop(HAS_WORK.wait(Mutex::new(()).lock().unwrap()))).1,
        "park" => (ready(""), thread::park()).1,
        "channel" => {
            let (_sender, receiver) = mpsc::channel::<()>();
            (ready(""), drop(receiver.recv())).1
        }
        "join" => {
            let other = thread::spawn(|| pause());
            (ready(""), drop(other.join())).1
        }
        "pipe" => {
            let (mut reader, _writer) = std::io::pipe().unwrap();
            (ready(""), drop(reader.read(byte))).1
        }
        "tcp" | "accept" => {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let address = listener.local_addr().unwrap();
            let stream = (wait == "tcp").then(|| TcpStream::connect(address).unwrap());
            ready(&address.to_string());
            match stream {
                Some(mut stream) => drop(stream.read(byte)),
                None => drop(listener.accept()),
            }
        }
        "udp" => {
            let [socket, peer] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
            socket.connect(peer.local_addr().unwrap()).unwrap();
            (ready(&peer.local_addr().unwrap().to_string()), drop(socket.recv(byte))).1
        }
        "unix" | "unix_server" => {
            let listener = UnixListener::bind(argument).unwrap();
            let client = UnixStream::connect(argument).unwrap();
            let server = listener.accept().unwrap().0;
            let mut stream = if wait == "unix" { &client } else { &server };
            (ready(argument), drop(stream.read(byte))).1
        }
        "flock" => {
            let files = [(); 2].map(|()| fs::File::create(argument).unwrap());
            flock(files[0].as_raw_fd(), 2);
            ready(argument);
            flock(files[1].as_raw_fd(), 2);
        }
        "child" => {
            let mut cat = Command::new("cat");
            let mut child = cat.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            // Once it answers, it has its name.
            let mut input = child.stdin.take().unwrap();
            input.write_all(byte).unwrap();
            child.stdout.as_mut().unwrap().read_exact(byte).unwrap();
            (ready(&format!("{} (cat)", child.id())), drop(child.wait())).1
        }
        "spin" => {
            ready("");
            while black_box(true) {}
        }
        "end" => ready(""),
        "hide" => (unsafe { prctl(4, 0) }, block()).1,
        "deep" => drop(recurse(argument.parse().unwrap())),
        "fault" => fault_in_vdso(argument == "elsewhere"),
        "library" => {
            // `PATH FUNCTION`, and `close` to unload the library once a byte is written to it.
            let words = Vec::from_iter(argument.split(' ').map(|word| CString::new(word).unwrap()));
            let library = unsafe { dlopen(words[0].as_ptr(), 2) };
            let function = unsafe { dlsym(library, words[1].as_ptr()) };
            function(if words.len() > 2 { block_on_pipe } else { block });
            unsafe { dlclose(library) };
        }
        _ => panic!("unknown wait"),
    }
    black_box(());
}

#[inline(never)]
fn ends_in_a_jump() {
    ready("");
    thread::sleep(Duration::from_secs(3600));
}

#[inline(never)]
fn first_twin() {
    black_box((block(), 7));
}

#[inline(never)]
fn second_twin() {
    black_box((block(), 7));
}

fn ready(detail: &str) {
    println!("{} {detail}", gettid());
}

extern "C" fn block() {
    ready("");
    black_box(pause());
}

extern "C" fn block_on_pipe() {
    let (mut reader, writer) = std::io::pipe().unwrap();
    ready(&format!("/proc/{}/fd/{}", std::process::id(), writer.as_raw_fd()));
    drop(reader.read(&mut [0]));
}

#[inline(never)]
fn recurse(depth: u32) -> u32 {
    if depth == 0 {
        block()
    } else {
        drop(black_box(recurse(depth - 1)))
    }
    black_box(depth)
}

/// The handler prints the registers of the fault, which stand in for a perf sample.
#[inline(never)]
fn fault_in_vdso(on_another_stack: bool) {
    extern "C" fn handle(_: i32, _: *mut c_void, context: &[u64; 32]) {
        ready(&format!("{} {} {}", context[21], context[20], context[15]));
        black_box(pause());
    }
    let mut action = [0; 19];
    action[0] = handle as *const () as usize;
    action[17] = if on_another_stack { 0x0800_0004 } else { 4 };
    unsafe { sigaction(11, &action, ptr::null_mut()) };
    // The coarse clock is always read in the vDSO.
    black_box(unsafe { clock_gettime(6, black_box(ptr::dangling_mut())) });
}
