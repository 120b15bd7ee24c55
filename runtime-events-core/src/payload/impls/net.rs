//! Network addresses: the IP version, then the address. Formatting is left to the consumer.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

use super::{invalid, scalar_payload};

scalar_payload!(
    IpAddr as IpAddr,
    |address, out| match address {
        IpAddr::V4(address) => (4u8, address.octets()).encode(out),
        IpAddr::V6(address) => (6u8, address.octets()).encode(out),
    },
    |input| match u8::decode(input)? {
        4 => Ok(IpAddr::from(*input.array::<4>()?)),
        6 => Ok(IpAddr::from(*input.array::<16>()?)),
        version => Err(invalid(format_args!("an address of version {version}"), "IpAddr")),
    }
);

scalar_payload!(
    SocketAddr as SocketAddr,
    |address, out| {
        (address.ip(), address.port()).encode(out);
        if let SocketAddr::V6(address) = address {
            (address.flowinfo(), address.scope_id()).encode(out);
        }
    },
    |input| Ok(match <(IpAddr, u16)>::decode(input)? {
        (IpAddr::V4(ip), port) => SocketAddrV4::new(ip, port).into(),
        (IpAddr::V6(ip), port) => {
            SocketAddrV6::new(ip, port, u32::decode(input)?, u32::decode(input)?).into()
        }
    })
);

macro_rules! one_version {
    ($($ty:ident $either:ident $version:ident),*) => {$(
        scalar_payload!($ty as $either, |address, out| $either::$version(*address).encode(out), |input| {
            match $either::decode(input)? {
                $either::$version(address) => Ok(address),
                other => Err(invalid(other, stringify!($ty))),
            }
        });
    )*};
}

one_version!(Ipv4Addr IpAddr V4, Ipv6Addr IpAddr V6);
one_version!(SocketAddrV4 SocketAddr V4, SocketAddrV6 SocketAddr V6);
