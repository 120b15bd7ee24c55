//! Chooses the proxy for an endpoint from the environment, by curl's rules.

use std::net::IpAddr;

use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};

use crate::term::notice;

/// `lookup` reads an environment variable. Loopback is always reached directly.
pub fn choose(endpoint: &Uri, lookup: impl Fn(&str) -> Option<String>) -> Option<Proxy> {
    let variable = |lower: &str| {
        [lower.to_owned(), lower.to_uppercase()].into_iter().find_map(|name| {
            let value = lookup(&name)?.trim().to_owned();
            (!value.is_empty()).then_some((name, value))
        })
    };
    let (scheme, host) = (endpoint.scheme_str()?, endpoint.host()?.to_lowercase());
    let host = host.trim_matches(['[', ']']).trim_end_matches('.');
    let port = endpoint.port_u16().unwrap_or(if scheme == "https" { 443 } else { 80 });
    let exceptions = variable("no_proxy").map(|(_, list)| list.to_lowercase()).unwrap_or_default();
    if host == "localhost"
        || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        || exceptions.split([',', ' ']).any(|entry| covers(entry, host, port))
    {
        return None;
    }
    let (name, url) = variable(&format!("{scheme}_proxy")).or_else(|| variable("all_proxy"))?;
    let is_http =
        |proxy: &Proxy| matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https);
    Proxy::new(&url).ok().filter(is_http).or_else(|| {
        // The URL is not shown, since it may contain a password.
        notice::warning(format_args!(
            "{name} is ignored, so spans go straight to the collector; \
             set it to an HTTP proxy, such as http://proxy:3128"
        ));
        None
    })
}

/// Whether an entry of `no_proxy` covers the endpoint.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    let is_bare_address = entry.parse::<IpAddr>().is_ok();
    let entry =
        entry.strip_suffix(&format!(":{port}")).filter(|_| !is_bare_address).unwrap_or(entry);
    if let Some(prefix) = entry.strip_suffix('*') {
        return host.starts_with(prefix);
    }
    if let Ok(address) = host.parse() {
        return is_in_network(address, entry).unwrap_or(false);
    }
    let domain = entry.trim_start_matches('*').trim_matches('.');
    host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// `network` is one address, or a range such as `10.0.0.0/8`. Returns `None` if it is neither.
fn is_in_network(address: IpAddr, network: &str) -> Option<bool> {
    let (base, prefix) = network.split_once('/').map_or((network, None), |(a, b)| (a, Some(b)));
    let (difference, bits) = match (address, base.trim_matches(['[', ']']).parse().ok()?) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (u128::from(a.to_bits() ^ b.to_bits()) << 96, 32),
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits(), 128),
        _ => return Some(false),
    };
    let prefix = prefix.map_or(Some(bits), |prefix| prefix.parse().ok())?;
    Some(difference.leading_zeros() >= prefix)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The host of the chosen proxy, or `direct`. Nothing is connected to.
    fn route(endpoint: &str, variables: &[(&str, &str)]) -> String {
        let lookup = |name: &str| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string())
        };
        choose(&endpoint.parse().unwrap(), lookup).map_or("direct".into(), |p| p.host().into())
    }

    #[test]
    fn the_scheme_picks_the_variable() {
        let all = [("ALL_PROXY", "all"), ("HTTP_PROXY", "plain:1"), ("HTTPS_PROXY", "http://tls")];
        for (endpoint, variables, expected) in [
            ("http://a.test", &all[..], "plain"),
            ("https://a.test", &all, "tls"),
            ("https://a.test", &all[..2], "all"),
            ("https://a.test", &all[1..2], "direct"),
            ("http://a.test", &all[2..], "direct"),
            ("http://a.test", &[("HTTP_PROXY", "upper"), ("http_proxy", "lower")], "lower"),
            ("http://a.test", &[("http_proxy", ""), ("all_proxy", "all")], "all"),
            ("http://a.test", &[("all_proxy", "socks5://socks")], "direct"),
            ("http://LocalHost:4318", &all, "direct"),
            ("http://[::1]:4318", &all, "direct"),
        ] {
            assert_eq!(route(endpoint, variables), expected, "{endpoint} with {variables:?}");
        }
    }

    #[test]
    fn no_proxy_lists_domains_addresses_and_networks() {
        for (host, covering, others) in [
            ("a.B.test", "* a.b.test b.test .b.test *.b.test B.TEST. b.test:80", "b.test:81 est ."),
            ("ab.test", ".ab.test", "b.test a.ab.test"),
            ("192.0.2.9", "192.0.2.9 192.0.2.8/31 0.0.0.0/0 192.0.*", "2.9 192.0.2.0/29 ::/0"),
            ("[2001:db8::80]", "2001:db8::80 [2001:db8::80]:80 2001:db8::/32", "2001:db9::/32"),
        ] {
            for (entries, expected) in [(covering, "direct"), (others, "proxy")] {
                for (entry, name) in entries.split(' ').zip(["no_proxy", "NO_PROXY"].iter().cycle())
                {
                    let variables = [("http_proxy", "proxy"), (name, &format!("x, {entry},"))];
                    assert_eq!(route(&format!("http://{host}"), &variables), expected, "{entry}");
                }
            }
        }
    }
}
