//! The customers. They visit every route in rounds, and meet each planted fault once.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;
use std::time::Duration;

use crate::work::UNLUCKY;

const ROUNDS: u32 = 40;
/// The first round with a fault. Each later round has the next one.
const FIRST_FAULTY_ROUND: u32 = 20;
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Fault {
    pub name: &'static str,
    route: &'static str,
    culprit: Culprit,
    /// How many customers come at once.
    customers: u32,
}

/// What is given the unlucky id.
enum Culprit {
    Request,
    /// A job that starts just before the request.
    FrontJob(&'static str),
    BackJob(&'static str),
}

pub static FAULTS: [Fault; 18] = [
    Fault { customers: 4, ..Fault::new("mutex", "account", Culprit::FrontJob("sessions")) },
    Fault::new("rwlock", "price", Culprit::FrontJob("prices")),
    Fault::new("semaphore", "thumbnail", Culprit::FrontJob("photos")),
    Fault::new("pool", "cart", Culprit::FrontJob("carts")),
    Fault::new("channel", "order", Culprit::FrontJob("newsletter")),
    Fault::new("tokio-spawn", "invoice", Culprit::Request),
    Fault::new("join-set", "quotes", Culprit::Request),
    Fault::new("spawn-blocking", "login", Culprit::Request),
    Fault::new("our-spawn", "suggestions", Culprit::Request),
    Fault::new("timer", "payment", Culprit::Request),
    Fault::new("socket", "label", Culprit::Request),
    Fault::new("redis", "voucher", Culprit::Request),
    Fault::new("hyper", "tax", Culprit::Request),
    Fault::new("join", "product", Culprit::Request),
    Fault::new("select", "delivery", Culprit::Request),
    Fault::new("back-lock", "checkout", Culprit::BackJob("stock")),
    Fault::new("back-timer", "shipping", Culprit::Request),
    Fault::new("worker", "search", Culprit::Request),
];

impl Fault {
    const fn new(name: &'static str, route: &'static str, culprit: Culprit) -> Self {
        Self { name, route, culprit, customers: 1 }
    }

    /// All faults if there are no names, and `None` if a name is not known.
    pub fn named(names: &[String]) -> Option<Vec<&'static Self>> {
        if names.is_empty() {
            return Some(FAULTS.iter().collect());
        }
        names.iter().map(|name| FAULTS.iter().find(|fault| fault.name == name)).collect()
    }
}

/// Returns the number of requests.
pub fn send(front: SocketAddr, back: SocketAddr, planted: &[&Fault]) -> io::Result<u32> {
    (0..ROUNDS).map(|round| send_round(front, back, planted, round)).sum()
}

/// Visits every route once, and returns the number of requests.
pub fn send_round(
    front: SocketAddr,
    back: SocketAddr,
    planted: &[&Fault],
    round: u32,
) -> io::Result<u32> {
    let mut requests = 0;
    for (fault, faulty_round) in FAULTS.iter().zip(FIRST_FAULTY_ROUND..) {
        let is_due = round == faulty_round && planted.iter().any(|p| p.name == fault.name);
        let usual_id = 100 + round;
        let culprit_id = if is_due { UNLUCKY } else { usual_id };
        let job = match fault.culprit {
            Culprit::Request => None,
            Culprit::FrontJob(name) => Some((front, name)),
            Culprit::BackJob(name) => Some((back, name)),
        };
        if let Some((service, name)) = job {
            get(service, &format!("/jobs/{name}/{culprit_id}"))?;
        }
        let id = if job.is_some() { usual_id } else { culprit_id };
        let visit = || get(front, &format!("/{}/{id}", fault.route));
        thread::scope(|scope| {
            let customers = Vec::from_iter((0..fault.customers).map(|_| scope.spawn(visit)));
            customers.into_iter().try_for_each(|customer| customer.join().unwrap())
        })?;
        requests += fault.customers + u32::from(job.is_some());
    }
    Ok(requests)
}

fn get(service: SocketAddr, path: &str) -> io::Result<()> {
    let (mut stream, mut response) = (TcpStream::connect(service)?, String::new());
    stream.set_read_timeout(Some(TIMEOUT))?;
    let request = format!("GET {path} HTTP/1.1\r\nhost: shop\r\nconnection: close\r\n\r\n");
    stream.write_all(request.as_bytes())?;
    stream.read_to_string(&mut response)?;
    match response.starts_with("HTTP/1.1 200 ") {
        true => Ok(()),
        false => Err(io::Error::other(format!("{path} was answered with {response:?}"))),
    }
}
