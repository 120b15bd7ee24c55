//! Sends one OTLP/HTTP request, and interprets the response.

mod proxy;

use std::env;
use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use flate2::Compression;
use flate2::write::GzEncoder;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceResponse,
};
use prost::Message;
use ureq::http::header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER};
use ureq::http::{HeaderValue, Request};
use ureq::tls::{self, Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig};
use ureq::{Agent, ProxyProtocol};

use super::settings::Settings;
use crate::failure::{Failure, Result, reason};

const PROTOBUF: &str = "application/x-protobuf";
const MAX_RESPONSE_BYTES: u64 = 64 << 10;
/// The field of `google.rpc.Status` that holds its message.
const STATUS_MESSAGE: u32 = 2;

pub struct Client {
    agent: Agent,
    pub settings: Settings,
}

pub enum Reply {
    /// The request must not be retried. The collector rejected this many spans, possibly none.
    Final { rejected: u64, remark: String },
    /// A temporary failure, which is worth a retry.
    Transient { cause: String, retry_after: Option<Duration> },
}

impl Client {
    pub fn new(settings: Settings) -> Result<Self> {
        let proxy = proxy::choose(&settings.endpoint, |name| env::var(name).ok());
        let uses_tls = settings.endpoint.scheme_str() == Some("https")
            || proxy.as_ref().is_some_and(|proxy| proxy.protocol() == ProxyProtocol::Https);
        let mut config = Agent::config_builder()
            .user_agent(concat!("rte/", env!("CARGO_PKG_VERSION"), " (Rust)"))
            .timeout_global(settings.timeout)
            .http_status_as_error(false)
            // The headers may contain an API key, which must not be sent to another host.
            .max_redirects(0)
            .proxy(proxy);
        if uses_tls {
            config = config.tls_config(tls_config(&settings)?);
        }
        Ok(Self { agent: config.build().into(), settings })
    }

    /// Compresses a request, if gzip is configured.
    pub fn compress(&self, request: Vec<u8>) -> Vec<u8> {
        if !self.settings.gzip {
            return request;
        }
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(&request).and_then(|()| gzip.finish()).expect("a Vec accepts any write")
    }

    pub fn post(&self, payload: &[u8], spans: u64) -> Reply {
        let Settings { endpoint, headers, gzip, .. } = &self.settings;
        let mut request = Request::post(endpoint).body(payload).expect("the URL was parsed");
        let sent = request.headers_mut();
        sent.clone_from(headers);
        sent.insert(CONTENT_TYPE, HeaderValue::from_static(PROTOBUF));
        if *gzip {
            sent.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        let mut response = match self.agent.run(request) {
            Ok(response) => response,
            Err(error) => return Reply::Transient { cause: cause_of(&error), retry_after: None },
        };
        let body = response.body_mut().with_config().limit(MAX_RESPONSE_BYTES).read_to_vec();
        let status = response.status();
        if status.is_success() {
            let content_type = response.body().mime_type();
            let answer = match body {
                Ok(body) => partial_success(&body, content_type),
                Err(ureq::Error::BodyExceedsLimit(_)) => None,
                Err(error) => {
                    return Reply::Transient { cause: cause_of(&error), retry_after: None };
                }
            };
            let Some(partial) = answer else {
                let remark = format!(
                    "it answered {status} with {}, which is no OTLP answer; \
                     check the URL, and any proxy or login page in front of the collector",
                    content_type.unwrap_or("content of no stated type")
                );
                return Reply::Final { rejected: spans, remark };
            };
            let rejected = u64::try_from(partial.rejected_spans).unwrap_or(0).min(spans);
            return Reply::Final { rejected, remark: partial.error_message };
        }
        let detail = body.ok().and_then(|body| status_message(&body));
        let detail = detail.map(|message| format!(" ({message})"));
        let cause = format!("it answered {status}{}", detail.unwrap_or_default());
        match status.as_u16() {
            429 | 502 | 503 | 504 => {
                let header = response.headers().get(RETRY_AFTER);
                let header = header.and_then(|value| value.to_str().ok());
                Reply::Transient { cause, retry_after: header.and_then(retry_after) }
            }
            _ => Reply::Final { rejected: spans, remark: cause },
        }
    }
}

/// What the body of a 2xx response says was rejected, or `None` if it is not an OTLP answer.
fn partial_success(body: &[u8], content_type: Option<&str>) -> Option<ExportTracePartialSuccess> {
    if let Ok(answer) = ExportTraceServiceResponse::decode(body) {
        // Short text can decode by chance, as fields that this message does not have.
        let is_declared = content_type.is_some_and(|name| name.eq_ignore_ascii_case(PROTOBUF));
        if is_declared || answer.encoded_len() == body.len() {
            return Some(answer.partial_success.unwrap_or_default());
        }
    }
    // Some backends answer in OTLP's JSON encoding, whatever the request used.
    let answer: serde_json::Map<_, _> = serde_json::from_slice(body).ok()?;
    if answer.is_empty() {
        return Some(ExportTracePartialSuccess::default());
    }
    let partial = answer.get("partialSuccess")?;
    let rejected = &partial["rejectedSpans"];
    Some(ExportTracePartialSuccess {
        rejected_spans: rejected.as_i64().or_else(|| rejected.as_str()?.parse().ok()).unwrap_or(0),
        error_message: partial["errorMessage"].as_str().unwrap_or_default().into(),
    })
}

fn cause_of(error: &ureq::Error) -> String {
    match error {
        ureq::Error::Io(error) => reason(error),
        ureq::Error::Timeout(_) => "it did not answer in time".into(),
        other => other.to_string(),
    }
}

/// Parses a `Retry-After` header, which is a number of seconds or a date.
fn retry_after(text: &str) -> Option<Duration> {
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = httpdate::parse_http_date(text).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    })
}

fn status_message(mut status: &[u8]) -> Option<String> {
    use prost::encoding::{DecodeContext, decode_key, skip_field, string};
    loop {
        let (field, wire) = decode_key(&mut status).ok()?;
        if field == STATUS_MESSAGE {
            let mut message = String::new();
            string::merge(wire, &mut message, &mut status, DecodeContext::default()).ok()?;
            return Some(message);
        }
        skip_field(wire, field, &mut status, DecodeContext::default()).ok()?;
    }
}

fn tls_config(settings: &Settings) -> Result<TlsConfig> {
    #[allow(deprecated, reason = "it has no post-quantum key exchange, but is small to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let roots = settings.ca_file.as_deref().map_or_else(system_certificates, certificates)?;
    let identity = settings.client_identity.as_ref().map(|(chain, key_file)| {
        let chain = certificates(chain)?;
        let key = PrivateKey::from_pem(&read(key_file)?)
            .map_err(|_| unusable(key_file, "it holds no private key"))?;
        // Check that the key matches the chain, because ureq panics if it does not.
        let own_chain = chain.iter().map(|cert| cert.der().to_vec().into()).collect();
        let own_key = key.der().to_vec().try_into().map_err(|cause| unusable(key_file, cause))?;
        rustls::sign::CertifiedKey::from_der(own_chain, own_key, &provider).map_err(|error| {
            unusable(key_file, format_args!("it does not match the certificate ({error})"))
        })?;
        Ok::<_, Failure>(ClientCert::new_with_certs(&chain, key))
    });
    Ok(TlsConfig::builder()
        .client_cert(identity.transpose()?)
        .root_certs(RootCerts::new_with_certs(&roots))
        .unversioned_rustls_crypto_provider(provider)
        .build())
}

fn system_certificates() -> Result<Vec<Certificate<'static>>> {
    let found = rustls_native_certs::load_native_certs().certs;
    if found.is_empty() {
        return Err(Failure::new(
            "cannot verify the collector: this system trusts no certificate; \
             install ca-certificates, or name one with OTEL_EXPORTER_OTLP_CERTIFICATE",
        ));
    }
    Ok(found.iter().map(|der| Certificate::from_der(der).to_owned()).collect())
}

fn certificates(path: &Path) -> Result<Vec<Certificate<'static>>> {
    let found: Vec<_> = tls::parse_pem(&read(path)?)
        .filter_map(|item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        })
        .collect();
    if found.is_empty() { Err(unusable(path, "it holds no certificate")) } else { Ok(found) }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| unusable(path, reason(&error)))
}

fn unusable(path: &Path, cause: impl Display) -> Failure {
    Failure::new(format_args!(
        "cannot use `{}` for TLS: {cause}; the OTEL_EXPORTER_OTLP_* variables must name PEM files",
        path.display()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_otlp_answer_counts_as_a_delivery() {
        let (html, json) = (Some("text/html"), Some("application/json"));
        for (body, content_type, rejected) in [
            (&b""[..], None, Some(0)),
            (b"\x0a\x00", Some(PROTOBUF), Some(0)),
            (b"\x0a\x02\x08\x02", None, Some(2)),
            // A field of a later version of the protocol.
            (b"\x68\x69", Some(PROTOBUF), Some(0)),
            (b"{}", json, Some(0)),
            (br#"{"partialSuccess":{"rejectedSpans":"2"}}"#, json, Some(2)),
            (b"hi", html, None),
            (b"<html>Sign in</html>", html, None),
            (b"<html>Sign in</html>", Some(PROTOBUF), None),
            (br#"{"error":"sign in"}"#, json, None),
        ] {
            let found = partial_success(body, content_type).map(|partial| partial.rejected_spans);
            assert_eq!(found, rejected, "{}", body.escape_ascii());
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        assert_eq!(retry_after("120"), Some(Duration::from_secs(120)));
        assert_eq!(retry_after("Sun, 06 Nov 1994 08:49:37 GMT"), Some(Duration::ZERO));
        assert!(retry_after("Fri, 31 Dec 9999 23:59:59 GMT") > Some(Duration::from_secs(1 << 30)));
        assert_eq!(retry_after("soon"), None);
    }
}
