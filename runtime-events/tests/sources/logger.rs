//! The `log` source.

use std::sync::mpsc::{self, Sender};

use log::kv::Value;
use log::{LevelFilter, Log, Metadata, Record};
use runtime_events::sources::log::{Logger, Tag};

use crate::format_once::FormatOnce;
use crate::support::{capture, lines};

struct Forwarded(Sender<String>);

impl Log for Forwarded {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        if record.target() == "shop" {
            let item = record.key_values().get("item".into());
            let item = item.map(|item| format!("{item}: ")).unwrap_or_default();
            self.0.send(format!("{item}{}", record.args())).unwrap();
        }
    }

    fn flush(&self) {
        self.0.send("flushed".into()).unwrap();
    }
}

// This is a single test because a process can install only one logger.
#[test]
fn recording_and_forwarding_each_have_their_own_level() {
    let (sender, forwarded) = mpsc::channel();
    let logger = Logger::new(LevelFilter::Debug).pass_to(Forwarded(sender), LevelFilter::Warn);
    logger.install().unwrap();
    assert_eq!(log::max_level(), LevelFilter::Debug);
    assert!(Logger::new(LevelFilter::Trace).install().is_err());
    assert_eq!(log::max_level(), LevelFilter::Debug);

    let line = line!() + 2;
    let captured = capture(|| {
        log::error!(target: "shop", item = "tea"; "{} left", FormatOnce::new("0", 1));
        log::debug!(target: "shop", "{}", FormatOnce::new("éé ", 5000));
        log::warn!(target: "shop", "{}", FormatOnce::new("word ", 5000));
        log::trace!(target: "shop", "too fine");
        log::logger().flush();
    });
    assert_eq!(
        forwarded.try_iter().collect::<Vec<_>>(),
        ["tea: 0 left", &"word ".repeat(5000), "flushed"]
    );
    let records: Vec<_> = captured.records().collect();
    let tags = Vec::from_iter(records.iter().filter_map(|record| record.decode::<Tag>().unwrap()));
    let [Tag::Error(short), Tag::Debug(long), Tag::Warn(_)] = tags[..] else {
        panic!("{captured:?}")
    };
    assert_eq!((short.target, short.message), ("shop", "0 left"));
    assert_eq!((short.file, short.line), (Some(file!()), Some(line)));
    assert!(records[1].truncated() && long.message.starts_with("éé") && long.target == "shop");
}

#[test]
fn key_values_are_fields_with_their_types() {
    let log = |pairs: &[(&str, Value<'_>)]| {
        let mut record = Record::builder();
        Logger::new(LevelFilter::Info)
            .log(&record.key_values(&pairs).args(format_args!("m")).build());
    };
    let captured = capture(|| {
        log(&[("order", 4711.into()), ("shop", "north".into()), ("line", Value::from_debug(&[1]))]);
        log(&[("order", true.into())]);
        log(&[]);
    });
    let fixed = r#"custom log.info {"target":"","message":"m","file":null,"line":null"#;
    let own = [r#","order":4711,"shop":"north","fields.line":"[1]"}"#, r#","order":true}"#, "}"];
    assert_eq!(lines(&captured), own.map(|own| format!("{fixed}{own}")));
    for record in captured.records() {
        assert!(
            matches!(record.decode::<Tag>().unwrap(), Some(Tag::Info(log)) if log.message == "m")
        );
    }
}
