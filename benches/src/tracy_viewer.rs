//! Stands in for Tracy's viewer: it shakes hands on loopback and throws the stream away.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

/// That of the pinned tracy-client.
const PROTOCOL: u32 = 83;
const WELCOME: u8 = 1;

pub fn free_port() -> u16 {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .and_then(|listener| listener.local_addr())
        .expect("a port")
        .port()
}

/// Returns when the client has gone.
pub fn drain(port: u16) {
    let connect = |_| {
        TcpStream::connect((Ipv4Addr::LOCALHOST, port))
            .inspect_err(|_| std::thread::sleep(Duration::from_millis(5)))
            .ok()
    };
    let mut stream = (0..2000).find_map(connect).expect("Tracy listens");
    stream.write_all(&[&b"TracyPrf"[..], &PROTOCOL.to_le_bytes()].concat()).expect("a handshake");
    let mut answer = [0];
    stream.read_exact(&mut answer).expect("an answer");
    assert_eq!(answer, [WELCOME], "Tracy speaks another protocol");
    let _ = io::copy(&mut stream, &mut io::sink());
}
