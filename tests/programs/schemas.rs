//! Writes events whose types and names are hard to turn back into Rust, for `rte list --rust`.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::{Duration, UNIX_EPOCH};

use runtime_events::payload::{Decoder, Encoder, Histogram, Type};
use runtime_events::sources::log::Logger;
use runtime_events::{DecodeError, EventPayload, event, register, scope, span};
use tracing_subscriber::prelude::*;

const HOSTILE: &str = "\")] compile_error!(\"x\"); /*\n\r\x1b[2J\u{202e}\\";

/// The fiber that runs next.
#[event("fiber.switch", id)]
struct Switch(u64);

#[doc = "```\ncompile_error!();\n``` \u{202e}*/"]
#[event("cpu.load", unit = "\"ratio\"")]
struct Load(f64);

#[event("db.row", disabled)]
#[allow(dead_code)]
struct Row;

#[event("cache.miss")]
struct Miss;

#[derive(EventPayload)]
struct Wrapper<T>(T);

#[derive(EventPayload, PartialEq, Eq, Hash)]
struct Key(u8, Option<char>);

#[event("shapes")]
struct Shapes<'a> {
    generic: (Wrapper<u8>, Wrapper<&'a str>),
    keyed: HashMap<Key, [f32; 2]>,
    results: [Result<u8, &'a str>; 2],
    single: (i128,),
    times: (Duration, std::time::SystemTime),
    peer: SocketAddr,
    #[payload(display)]
    shown: u8,
}

#[event("tree.expression")]
enum Expression {
    Number(i8),
    Block(Vec<Statement>, Box<Statement>),
}

#[event("tree.statement")]
struct Statement {
    value: Option<Expression>,
    next: Result<Box<Statement>, ()>,
}

#[event("\")] compile_error!(\"x\"); /*\n\r\x1b[2J\u{202e}\\")]
#[payload(rename = "Tag")]
struct Names {
    r#type: u8,
    #[payload(rename = "self")]
    this: u8,
    #[payload(rename = "a.b")]
    dotted: u8,
    a_b: u8,
    #[payload(rename = "名\"]\n")]
    foreign: Variants,
    option: Phantom,
}

#[derive(EventPayload)]
#[payload(rename = "Option")]
enum Variants {
    #[payload(rename = "Self")]
    This { r#fn: bool },
}

#[derive(EventPayload)]
#[payload(rename = "PhantomData")]
struct Phantom(u8);

#[event("twice")]
struct Short {
    a: u8,
}

#[event("twice")]
struct Long {
    a: u8,
    b: Option<u8>,
}

struct Rgb([u8; 3]);

impl EventPayload for Rgb {
    type Of<'a> = Self;
    const TYPE: Type = Type::opaque(HOSTILE);

    fn encode(&self, out: &mut Encoder<'_>) {
        out.opaque(|bytes| bytes.write_all(&self.0));
    }

    fn decode(input: &mut Decoder<'_, '_>) -> Result<Self, DecodeError> {
        input.opaque()?.try_into().map(Self).map_err(DecodeError::custom)
    }
}

#[event("foreign")]
struct Foreign {
    id: uuid::Uuid,
    #[payload(serde)]
    extra: serde_json::Value,
}

#[span("ship", fields(depot))]
fn ship(depot: &str) {}

fn main() {
    Switch(7).emit();
    Load(0.5).emit();
    Miss.emit();
    let shapes = Shapes {
        generic: (Wrapper(1), Wrapper("a")),
        keyed: [(Key(1, Some('k')), [1.5, 2.5])].into(),
        results: [Ok(1), Err("no")],
        single: (-1,),
        times: (Duration::from_secs(2), UNIX_EPOCH),
        peer: ([127, 0, 0, 1], 80).into(),
        shown: 9,
    };
    shapes.emit();
    let leaf = |number| Statement { value: Some(Expression::Number(number)), next: Err(()) };
    Expression::Block(vec![leaf(1)], Box::new(leaf(2))).emit();
    Statement { value: None, next: Ok(Box::new(leaf(3))) }.emit();
    let foreign = Variants::This { r#fn: true };
    Names { r#type: 1, this: 2, dotted: 3, a_b: 4, foreign, option: Phantom(5) }.emit();
    Short { a: 1 }.emit();
    Long { a: 2, b: Some(3) }.emit();
    register::<&str>("twice").unwrap().write(&"text");
    register::<Rgb>("1.colour").unwrap().write(&Rgb([1, 2, 3]));
    register::<()>("self").unwrap().write(&());
    Foreign { id: uuid::Uuid::from_bytes([7; 16]), extra: serde_json::json!([true]) }.emit();
    let mut latency = Histogram::new();
    latency.record(12);
    register::<Histogram>("latency").unwrap().write(&latency);
    ship("north");
    drop(scope!("ship", fields(depot = "south", crates = 2_u8)));
    drop(scope!("ship"));

    // `init` would also install a logger, if any crate in the build enables `tracing-log`.
    let subscriber = tracing_subscriber::registry().with(runtime_events::sources::tracing::layer());
    tracing::subscriber::set_global_default(subscriber).unwrap();
    let span = tracing::info_span!("request", http.method = "GET", rows = tracing::field::Empty);
    span.in_scope(|| tracing::info!(name: "served", n = 1, n = 2, after = 3, "done"));
    span.record("rows", 41);
    drop(span);
    Logger::new(log::LevelFilter::Info).install().unwrap();
    log::logger().log(&log::Record::builder().target("app").args(format_args!("started")).build());
}
