//! A service on loopback, and twelve clients that keep it busy. `docs/slow-request.md` finds out why it sometimes stalls.
//!
//! Each request asks the store's one thread, through a channel. Some then use the blocking pool, and each leaves a task
//! behind to write a log. The argument is how many seconds to run.

use std::hint::black_box;
use std::net::SocketAddr;
use std::time::Duration;
use std::{env, io, thread};

use rangemark::{Link, TraceFuture, counter, scope, task, traced};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};

const CLIENTS: u64 = 12;
const QUERIES_PER_COMPACTION: u64 = 5000;

struct Query {
    /// On whose behalf it is made.
    link: Link,
    answer: oneshot::Sender<u64>,
}

type Store = mpsc::UnboundedSender<Query>;

fn run_store(mut queries: mpsc::UnboundedReceiver<Query>) {
    let mut count = 0;
    while let Some(Query { link, answer }) = queries.blocking_recv() {
        counter("store queue", queries.len());
        let _for_request = link.enter();
        count += 1;
        let _ = answer.send(look_up(count));
    }
}

#[traced]
fn look_up(count: u64) -> u64 {
    if count % QUERIES_PER_COMPACTION == 0 {
        scope!("compact");
        thread::sleep(Duration::from_millis(400));
    }
    mix(count, 2000)
}

#[traced]
fn render(item: u64) -> u64 {
    mix(item, 20_000)
}

fn mix(seed: u64, rounds: u64) -> u64 {
    (0..rounds).fold(seed, |state, round| black_box(state.rotate_left(7) ^ round))
}

async fn write_log() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

async fn respond(route: &str, store: &Store) -> Option<u64> {
    let (answer, answered) = oneshot::channel();
    store.send(Query { link: rangemark::link(), answer }).ok()?;
    let mut item = answered.await.ok()?;
    if route == "/picture" {
        let link = rangemark::link();
        let rendering = tokio::task::spawn_blocking(move || {
            let _for_request = link.enter();
            render(item)
        });
        item = rendering.await.ok()?;
    }
    tokio::spawn(write_log().traced("write log"));
    Some(item)
}

/// A request is a line with a route, and its response a line with a number.
async fn serve(mut connection: TcpStream, store: Store) -> io::Result<()> {
    let (input, mut output) = connection.split();
    let mut lines = BufReader::new(input).lines();
    while let Some(route) = lines.next_line().await? {
        let item = task!("request", route = route).wrap(respond(&route, &store)).await;
        output.write_all(format!("{}\n", item.unwrap_or(0)).as_bytes()).await?;
    }
    Ok(())
}

async fn be_client(address: SocketAddr) -> io::Result<()> {
    let mut connection = BufReader::new(TcpStream::connect(address).await?);
    for route in ["/item\n", "/item\n", "/item\n", "/picture\n"].iter().cycle() {
        connection.write_all(route.as_bytes()).await?;
        connection.read_line(&mut String::new()).await?;
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    Ok(())
}

async fn listen(store: Store) -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    for _ in 0..CLIENTS {
        tokio::spawn(be_client(listener.local_addr()?));
    }
    loop {
        tokio::spawn(serve(listener.accept().await?.0, store.clone()));
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let seconds = env::args().nth(1).map_or(Ok(5), |text| text.parse())?;
    let (store, queries) = mpsc::unbounded_channel();
    thread::Builder::new().name("store".into()).spawn(|| run_store(queries))?;
    let runtime = tokio::runtime::Runtime::new()?;
    let served =
        runtime.block_on(async { tokio::time::timeout(Duration::from_secs(seconds), listen(store)).await });
    Ok(served.unwrap_or(Ok(()))?)
}
