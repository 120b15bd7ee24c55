//! Reads the standard `OTEL_*` variables. As the specification requires, an empty variable counts
//! as unset, and an invalid number or choice only causes a warning. Messages never show secrets.

use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Uri};

use crate::failure::{Failure, Result};
use crate::term::notice;

const PREFIX: &str = "OTEL_EXPORTER_OTLP_";
const DEFAULT_ENDPOINT: &str = "http://localhost:4318";
const TRACES_PATH: &str = "/v1/traces";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Settings {
    pub endpoint: Uri,
    pub headers: HeaderMap,
    /// The timeout for one request. `None` means no limit.
    pub timeout: Option<Duration>,
    pub gzip: bool,
    pub ca_file: Option<PathBuf>,
    /// The client's certificate chain and private key.
    pub client_identity: Option<(PathBuf, PathBuf)>,
    /// Resource attributes. A later entry overrides an earlier one with the same key.
    pub resource: Vec<(String, String)>,
}

struct Variable {
    name: String,
    value: String,
}

struct Environment<F>(F);

impl Settings {
    /// `url` is the value of `--otlp`, which may be empty. `lookup` reads an environment variable.
    pub fn read(url: &str, lookup: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let environment = Environment(lookup);
        environment.check_protocol()?;
        let path = |option| environment.option(option).map(|set| PathBuf::from(set.value));
        let (chain, key) = (path("CLIENT_CERTIFICATE"), path("CLIENT_KEY"));
        if chain.is_some() != key.is_some() {
            return Err(Failure::usage(format_args!(
                "cannot use only one of {PREFIX}CLIENT_CERTIFICATE and {PREFIX}CLIENT_KEY; set both"
            )));
        }
        Ok(Self {
            endpoint: environment.endpoint(url.trim())?,
            headers: environment.headers()?,
            timeout: environment.timeout(),
            gzip: environment.gzip(),
            ca_file: path("CERTIFICATE"),
            client_identity: chain.zip(key),
            resource: environment.resource(),
        })
    }

    /// The endpoint for use in messages, without credentials or a query.
    pub fn destination(&self) -> String {
        let (uri, authority) = (&self.endpoint, self.endpoint.authority());
        let host = authority.and_then(|all| all.as_str().rsplit('@').next()).unwrap_or_default();
        format!("{}://{host}{}", uri.scheme_str().unwrap_or_default(), uri.path())
    }
}

impl<F: Fn(&str) -> Option<String>> Environment<F> {
    fn get(&self, name: &str) -> Option<Variable> {
        let value = self.0(name)?.trim().to_owned();
        (!value.is_empty()).then(|| Variable { name: name.into(), value })
    }

    /// Returns the traces-specific variable if it is set, or else the general one.
    fn option(&self, option: &str) -> Option<Variable> {
        let get = |signal| self.get(&format!("{PREFIX}{signal}{option}"));
        get("TRACES_").or_else(|| get(""))
    }

    fn check_protocol(&self) -> Result {
        let Some(variable) = self.option("PROTOCOL") else { return Ok(()) };
        match variable.value.to_lowercase().as_str() {
            "http/protobuf" => {}
            other @ ("grpc" | "http/json") => {
                return Err(Failure::usage(format_args!(
                    "cannot push over {other}, as {} asks; set it to http/protobuf, \
                     which collectors accept on port 4318",
                    variable.name
                )));
            }
            _ => variable.ignore("http/protobuf"),
        }
        Ok(())
    }

    fn endpoint(&self, url: &str) -> Result<Uri> {
        let (origin, text) = match self.option("ENDPOINT").filter(|_| url.is_empty()) {
            Some(Variable { name, value }) => (name, value),
            None if url.is_empty() => (String::new(), DEFAULT_ENDPOINT.into()),
            None => ("--otlp".into(), url.into()),
        };
        let (base, query) = text.split_at(text.find('?').unwrap_or(text.len()));
        let is_complete =
            origin.contains("_TRACES_") || (!url.is_empty() && base.ends_with(TRACES_PATH));
        let full_url = match is_complete {
            true => text.clone(),
            false => format!("{}{TRACES_PATH}{query}", base.strip_suffix('/').unwrap_or(base)),
        };
        let is_usable = |uri: &Uri| {
            let after_host = |host| Some(uri.authority()?.as_str().rsplit_once(host)?.1);
            let port = uri.host().filter(|host| !host.is_empty()).and_then(after_host);
            matches!(uri.scheme_str(), Some("http" | "https"))
                && port.is_some_and(|port| port.len() <= 1 || uri.port().is_some())
        };
        let parse = |text: &str| text.parse().ok().filter(is_usable);
        parse(&text).and_then(|_| parse(&full_url)).ok_or_else(|| {
            let advice = if url.is_empty() { "" } else { ", and put any SOURCE before `--otlp`" };
            Failure::usage(format_args!(
                "cannot push spans: {origin} names no HTTP endpoint; \
                 write one such as http://collector:4318{advice}"
            ))
        })
    }

    fn headers(&self) -> Result<HeaderMap> {
        let Some(Variable { name, value }) = self.option("HEADERS") else {
            return Ok(HeaderMap::new());
        };
        let header = |(name, value): (String, String)| {
            HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok())
        };
        pairs(&value).and_then(|pairs| pairs.into_iter().map(header).collect()).ok_or_else(|| {
            Failure::usage(format_args!(
                "cannot read {name}; write headers as name=value,name=value, with %2C for a comma"
            ))
        })
    }

    fn timeout(&self) -> Option<Duration> {
        let Some(variable) = self.option("TIMEOUT") else { return Some(DEFAULT_TIMEOUT) };
        match variable.value.parse::<u32>() {
            Ok(0) => None,
            Ok(millis) => Some(Duration::from_millis(millis.into())),
            Err(_) => {
                variable.ignore("a whole number of milliseconds");
                Some(DEFAULT_TIMEOUT)
            }
        }
    }

    fn gzip(&self) -> bool {
        let Some(variable) = self.option("COMPRESSION") else { return false };
        let is = |choice| variable.value.eq_ignore_ascii_case(choice);
        if !is("gzip") && !is("none") {
            variable.ignore("gzip or none");
        }
        is("gzip")
    }

    fn resource(&self) -> Vec<(String, String)> {
        let listed = self.get("OTEL_RESOURCE_ATTRIBUTES").map(|variable| {
            pairs(&variable.value).unwrap_or_else(|| {
                variable.ignore("key=value,key=value");
                Vec::new()
            })
        });
        let service = self.get("OTEL_SERVICE_NAME").map(|set| ("service.name".into(), set.value));
        listed.into_iter().flatten().chain(service).collect()
    }
}

impl Variable {
    fn ignore(&self, expected: &str) {
        notice::warning(format_args!("{} is ignored; set it to {expected}", self.name));
    }
}

/// Parses percent-encoded `key=value,key=value`.
fn pairs(text: &str) -> Option<Vec<(String, String)>> {
    let decode =
        |text: &str| Some(percent_decode_str(text.trim()).decode_utf8().ok()?.into_owned());
    let pairs = text.split(',').filter(|pair| !pair.trim().is_empty()).map(|pair| {
        let (key, value) = pair.split_once('=')?;
        decode(key).filter(|key| !key.is_empty()).zip(decode(value))
    });
    pairs.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(url: &str, variables: &[(&str, &str)]) -> Result<Settings> {
        Settings::read(url, |name| {
            let found = variables.iter().find(|(key, _)| Some(*key) == name.strip_prefix(PREFIX));
            found.map(|(_, value)| value.to_string())
        })
    }

    #[test]
    fn endpoints_follow_the_specifications_rules() {
        for (url, general, traces, expected) in [
            ("", "", "", "http://localhost:4318/v1/traces"),
            ("", "http://a:1", "", "http://a:1/v1/traces"),
            ("", "https://a/base/", "", "https://a/base/v1/traces"),
            ("", "http://a/v1/traces", "", "http://a/v1/traces/v1/traces"),
            ("", "http://a", "http://b:2", "http://b:2/"),
            ("", "http://a", "http://b/own/", "http://b/own/"),
            ("http://[::1]:3", "http://a", "http://b", "http://[::1]:3/v1/traces"),
            ("HTTP://c/v1/traces", "", "", "http://c/v1/traces"),
            ("http://c/base?key=1", "", "", "http://c/base/v1/traces?key=1"),
        ] {
            let settings = read(url, &[("ENDPOINT", general), ("TRACES_ENDPOINT", traces)]);
            assert_eq!(settings.unwrap().endpoint.to_string(), expected);
        }
        for url in ["a:4318", "/dev/shm/app", "4711", "grpc://a", "http://", "http://a:99999"] {
            assert!(read(url, &[]).is_err(), "{url}");
        }
        let secret = read("https://ann:word@a:1?key=1", &[]).unwrap();
        assert_eq!(secret.destination(), "https://a:1/v1/traces");
    }

    #[test]
    fn options_for_traces_win_and_bad_ones_fall_back_or_fail() {
        let timeout = |variables| Some(read("", variables).unwrap().timeout?.as_millis());
        assert_eq!(timeout(&[("TIMEOUT", "5"), ("TRACES_TIMEOUT", "7")]), Some(7));
        assert_eq!(timeout(&[("TIMEOUT", "0")]), None);
        assert_eq!(timeout(&[("TIMEOUT", "-1")]), Some(10_000));
        let headers = read("", &[("HEADERS", "a = b%2Cc , Key=Basic%20eA==,")]).unwrap().headers;
        assert_eq!([&headers["a"], &headers["key"]], ["b,c", "Basic eA=="]);
        for bad in
            [("HEADERS", "a"), ("HEADERS", "a=%0A"), ("PROTOCOL", "gRPC"), ("CLIENT_KEY", "k")]
        {
            assert!(read("", &[bad]).is_err(), "{bad:?}");
        }
    }
}
