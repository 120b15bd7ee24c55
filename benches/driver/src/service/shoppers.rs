//! The load: as in the example, four keep-alive connections that ask for `/item/N`.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Result, ensure};

const SHOPPERS: u32 = 4;
/// Ids have at most four digits, as in the example, however long the load lasts.
const ITEMS: u32 = 5000;
const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Shoppers {
    connections: Vec<TcpStream>,
    /// How many requests have been answered.
    pub requests: u32,
}

impl Shoppers {
    pub fn connect(address: &str) -> Result<Self> {
        let connect = |_| {
            let stream = TcpStream::connect(address)?;
            stream.set_read_timeout(Some(TIMEOUT))?;
            Ok(stream)
        };
        Ok(Self { connections: (0..SHOPPERS).map(connect).collect::<Result<_>>()?, requests: 0 })
    }

    /// Makes `requests` requests in batches: one on each connection, then all the answers.
    pub fn browse(&mut self, requests: u32) -> Result<()> {
        assert_eq!(requests % SHOPPERS, 0, "the requests must fill whole batches");
        (0..requests / SHOPPERS).try_for_each(|_| self.request_at_once(SHOPPERS))
    }

    /// Makes a request on each of the next `count` connections, and waits for the answers.
    pub fn request_at_once(&mut self, count: u32) -> Result<()> {
        let batch = (self.requests..self.requests + count).map(|number| {
            (&self.connections[(number % SHOPPERS) as usize], number / SHOPPERS % ITEMS)
        });
        for (mut connection, id) in batch.clone() {
            let request = format!("GET /item/{id} HTTP/1.1\r\nhost: shop\r\n\r\n");
            connection.write_all(request.as_bytes())?;
        }
        for (connection, id) in batch {
            receive(connection, id)?;
        }
        self.requests += count;
        Ok(())
    }
}

fn receive(mut connection: &TcpStream, id: u32) -> Result<()> {
    let (mut response, mut length, body) = ([0; 512], 0, format!("\r\n\r\nitem {id}"));
    while !response[..length].ends_with(body.as_bytes()) {
        let more = connection.read(&mut response[length..])?;
        length += more;
        ensure!(
            more > 0 && response.starts_with(b"HTTP/1.1 200 "),
            "/item/{id} was answered with {:?}",
            String::from_utf8_lossy(&response[..length])
        );
    }
    Ok(())
}
