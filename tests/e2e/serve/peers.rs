//! `rte serve` against the real Prometheus, `promtool` and an OTLP receiver.

use std::fs::{self, File};
use std::net::TcpStream;

use serde_json::Value;
use tokio::net::TcpSocket;

use super::collector::Collector;
use super::{PROCESSES, SPAN_COUNT, series};
use crate::support::{OcamlFixture, Run, Running, Sandbox, Serving, http_get, peers, wait_until};

/// Reserves a loopback port for a peer that cannot choose its own. While the socket is open, the
/// system does not hand out the port as a free one, but the peer can still bind it and listen.
fn reserve_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let port = socket.local_addr().unwrap().port().to_string();
    (socket, port)
}

#[test]
#[ignore = "needs Prometheus"]
fn promtool_accepts_every_metric_and_any_name() {
    let sandbox = Sandbox::new();
    OcamlFixture::load().save(&sandbox);
    for scenario in ["service 3", "awkward-names", "hostile-text", "futures"] {
        sandbox.record(scenario);
    }
    let collector = Collector::start([]);
    let serving = Serving::start(&sandbox, &[sandbox.rings(), "--otlp", &collector.url]);
    serving.wait_for(PROCESSES, 0);
    serving.wait_for(&series("rte_span_cancellations_total", "task"), 1);
    fs::write(sandbox.path("page"), serving.page()).unwrap();
    let page = File::open(sandbox.path("page")).unwrap();
    let checked = Run::of(peers::system("promtool").args(["check", "metrics"]).stdin(page));
    assert_eq!((checked.text(), checked.stderr.as_str()), ("", ""));
}

#[test]
#[ignore = "needs Prometheus"]
fn prometheus_scrapes_the_right_counts_and_accepts_the_documented_queries() {
    let sandbox = Sandbox::new();
    let _processes = ["service 40", "service 2", "awkward-names"].map(|name| sandbox.start(name));
    let serving = Serving::start(&sandbox, &[sandbox.rings()]);
    let config = format!(
        "scrape_configs: [{{job_name: rte, scrape_interval: 1s, static_configs: [{{targets: ['{}']}}]}}]",
        serving.address
    );
    fs::write(sandbox.path("prometheus.yml"), config).unwrap();
    let (_reserved, port) = reserve_port();
    let address = format!("127.0.0.1:{port}");
    let mut prometheus = peers::system("prometheus");
    prometheus.current_dir(sandbox.path("")).args(["--web.listen-address", &address]);
    prometheus.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
    let mut prometheus = Running::start(&mut prometheus);
    prometheus.wait_for_error("Server is ready");
    let query = |query: &str| {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let response = http_get(&address, &format!("/api/v1/query?query={encoded}"));
        let response = response.unwrap_or_else(|| panic!("Prometheus refuses {query}"));
        serde_json::from_str::<Value>(&response).unwrap()["data"]["result"][0]["value"][1].clone()
    };
    // After a scrape that takes over a second, every series is missing until the next scrape.
    for (series, value) in [
        (series(SPAN_COUNT, "request"), "42"),
        (series("rte_value", r#"quote\" back\\slash\nline"#), "1"),
        (series("rte_value", r#"ünï {a=\"b\"} # 日本"#), "1"),
    ] {
        wait_until(&format!("Prometheus has {series} {value}"), || query(&series) == value);
    }
    let blocks = include_str!("../../../docs/fleet.md").split("```promql\n").skip(1);
    let queries = blocks.flat_map(|block| block.split("```").next().unwrap().split("\n\n"));
    assert!(queries.map(query).count() >= 5);
}

/// A private tmux server, stopped when dropped.
struct Tmux<'a>(&'a Sandbox);

impl Tmux<'_> {
    fn run(&self, args: &[&str]) -> Run {
        let mut tmux = self.0.command(peers::system("tmux").get_program());
        Run::of(tmux.arg("-S").arg(self.0.path("tmux")).args(["-f", "/dev/null"]).args(args))
    }

    fn wait_for(&self, texts: &[&str]) {
        wait_until(&format!("the screen shows {texts:?}"), || {
            let screen = self.run(&["capture-pane", "-p"]).stdout;
            texts.iter().all(|text| screen.contains(text))
        });
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        // otel-tui can outlive its terminal.
        self.run(&["run-shell", "kill #{pane_pid}"]);
        self.run(&["kill-server"]);
    }
}

#[test]
#[ignore = "needs otel-tui and tmux"]
fn a_real_receiver_accepts_the_spans_and_shows_their_tree() {
    let sandbox = Sandbox::new()
        .with_env("OTEL_SERVICE_NAME", "shop")
        .with_env("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip");
    let [(_http_reserved, http), (_grpc_reserved, grpc)] = [reserve_port(), reserve_port()];
    let tmux = Tmux(&sandbox);
    let otel_tui = peers::installed("otel-tui", "otel-tui");
    let session = ["new-session", "-d", "-x220", "-y60", otel_tui.get_program().to_str().unwrap()];
    let flags =
        ["--host=127.0.0.1", "--http", &http, "--grpc", &grpc, "--disable-internal-metrics"];
    tmux.run(&[&session[..], &flags].concat()).text();
    wait_until("otel-tui listens", || TcpStream::connect(format!("127.0.0.1:{http}")).is_ok());

    let url = format!("http://127.0.0.1:{http}");
    let pushed = sandbox.launch(&["serve", "--filter=-alone", "--otlp", &url], "trees");
    assert!(pushed.stderr.ends_with("note: pushed 4 spans\n"), "{pushed:#?}");
    tmux.wait_for(&["shop", "order"]);
    tmux.run(&["send-keys", "Down", "Enter"]).text();
    tmux.wait_for(&["order", "request", "fetch", "decode", "customer: ann"]);

    let pushed = sandbox.launch(&["serve", "--otlp", &url], "slow-request");
    assert!(pushed.stderr.ends_with("note: pushed 3 spans\n"), "{pushed:#?}");
    tmux.run(&["send-keys", "Escape"]).text();
    tmux.wait_for(&["GET /item/{id}"]);
}

#[test]
#[ignore = "needs DuckDB"]
fn duckdb_runs_the_documented_queries() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("traces")).unwrap();
    for (file, scenario) in [("a", "kinds"), ("b", "kinds"), ("c", "trees")] {
        sandbox.launch(&["export", "-o", &format!("traces/{file}.parquet")], scenario).text();
    }
    let blocks = include_str!("../../../docs/fleet.md").split("```sql\n").skip(1);
    let queries = blocks.flat_map(|block| block.split("```").next().unwrap().split("\n\n"));
    let script =
        "import duckdb, sys\nfor sql in sys.argv[1:]: print(len(duckdb.sql(sql).fetchall()))";
    let mut python = peers::installed("duckdb", "python");
    let ran = Run::of(python.current_dir(sandbox.path("")).args(["-c", script]).args(queries));
    assert!(
        ran.text().lines().count() >= 3 && ran.text().lines().all(|rows| rows != "0"),
        "{ran:?}"
    );
}
