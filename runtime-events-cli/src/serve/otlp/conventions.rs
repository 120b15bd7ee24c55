//! Describes the spans of the tower layers by OpenTelemetry's semantic conventions.

use runtime_events::Value;
use runtime_events::tools::reserved::REDACTED_TEXT;
use runtime_events_analysis::spans::{Outcome, Span, named_fields};

use super::ids::Recorded;

const METHODS: [&str; 9] =
    ["CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT", "TRACE"];
/// The fields that [`describe`] turns into attributes.
const FIELDS: [&str; 6] = ["method", "route", "path", "host", "status", "grpc_status"];

/// Whether a field of such a span is sent in another form.
pub fn replaces(field: &str) -> bool {
    FIELDS.contains(&field) || Recorded::FIELDS.contains(&field)
}

/// Returns the span's name and attributes.
pub fn describe(span: &Span) -> (String, Vec<(&'static str, Value)>) {
    let [method, route, path, host, status, grpc_status] =
        FIELDS.map(|name| named_fields(span.fields()).find(|field| field.0 == name).map(|f| f.1));
    let [method, route, path, host] = [method, route, path, host]
        .map(|value| if is_redacted(value) { Some(REDACTED_TEXT) } else { value?.as_str() });
    let [redacted_status, redacted_grpc_status] =
        [status, grpc_status].map(|value| is_redacted(value).then_some(REDACTED_TEXT));
    let is_grpc = redacted_grpc_status.is_some() || grpc_status.and_then(Value::as_i128).is_some();
    let [status, grpc_status] = [status, grpc_status].map(|value| value?.as_i128());
    let redacted_method = method.filter(|&method| method == REDACTED_TEXT);
    let known_method = method.filter(|method| METHODS.contains(method));
    let (address, port) = host.map(split_host).unzip();
    let call = path.filter(|_| is_grpc).and_then(|path| path.strip_prefix('/'));
    let (service, rpc_method) = call.and_then(|call| call.split_once('/')).unzip();
    let error = matches!(span.outcome, Outcome::Failed | Outcome::Panicked).then(|| {
        let code = grpc_status.filter(|&code| code != 0).or(status.filter(|&code| code >= 400));
        let otherwise = redacted_grpc_status.or(redacted_status).unwrap_or("_OTHER");
        code.map_or(otherwise.into(), |code| code.to_string())
    });
    let texts = [
        ("http.request.method", known_method.or(redacted_method).or(Some("_OTHER"))),
        (
            "http.request.method_original",
            method.filter(|_| known_method.or(redacted_method).is_none()),
        ),
        ("http.route", route),
        ("url.path", path),
        ("server.address", address),
        ("rpc.system", is_grpc.then_some("grpc")),
        ("rpc.service", service),
        ("rpc.method", rpc_method),
        ("error.type", error.as_deref()),
        ("http.response.status_code", redacted_status),
        ("rpc.grpc.status_code", redacted_grpc_status),
    ];
    let numbers = [
        ("server.port", port.flatten().map(i128::from)),
        ("http.response.status_code", status),
        ("rpc.grpc.status_code", grpc_status),
    ];
    let texts = texts.into_iter().filter_map(|(key, text)| Some((key, Value::Text(text?.into()))));
    let numbers = numbers.into_iter().filter_map(|(key, int)| Some((key, Value::Signed(int?))));
    // A path has too many values to be part of a name.
    let name = match (call, known_method.unwrap_or("HTTP"), route) {
        (Some(call), ..) => call.into(),
        (None, method, Some(route)) => format!("{method} {route}"),
        (None, method, None) => method.into(),
    };
    (name, texts.chain(numbers).collect())
}

fn is_redacted(value: Option<&Value>) -> bool {
    matches!(value, Some(Value::Variant(name, None)) if &**name == REDACTED_TEXT)
}

fn split_host(host: &str) -> (&str, Option<u16>) {
    let split = host.rsplit_once(':').and_then(|(name, port)| Some((name, port.parse().ok()?)));
    (split.map_or(host, |(name, _)| name).trim_matches(['[', ']']), split.map(|(_, port)| port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_may_have_a_port_and_may_be_an_ipv6_address() {
        let hosts = ["shop", "shop:80", "[::1]", "[::1]:80"].map(split_host);
        assert_eq!(hosts, [("shop", None), ("shop", Some(80)), ("::1", None), ("::1", Some(80))]);
    }
}
