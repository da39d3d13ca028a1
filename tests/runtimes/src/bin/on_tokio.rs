//! 10,000 tasks, all alive at once on two workers. A tenth are cancelled and a tenth panic.
//! Prints how often they were polled.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rangemark::{scope, traced};
use tokio::sync::Semaphore;

const TASKS: u32 = 10_000;

static POLLS: AtomicU64 = AtomicU64::new(0);

struct Server {
    arrived: Semaphore,
    released: Semaphore,
}

#[async_trait::async_trait]
trait Respond {
    async fn respond(&self, id: u32);
}

#[async_trait::async_trait]
impl Respond for Server {
    #[traced]
    async fn respond(&self, id: u32) {
        tokio::task::yield_now().await;
        scope!("encode");
        assert!(id % 10 != 1);
    }
}

#[traced(args(id))]
async fn request(server: Arc<Server>, id: u32) {
    server.arrived.add_permits(1);
    if id % 10 == 0 {
        std::future::pending::<()>().await;
    }
    drop(server.released.acquire().await);
    server.respond(id).await;
}

async fn count_polls(future: impl Future<Output = ()>) {
    let mut future = std::pin::pin!(future);
    std::future::poll_fn(|context| {
        POLLS.fetch_add(1, Relaxed);
        future.as_mut().poll(context)
    })
    .await;
}

async fn serve() -> (usize, usize) {
    let server = Arc::new(Server { arrived: Semaphore::new(0), released: Semaphore::new(0) });
    let tasks: Vec<_> = (0..TASKS).map(|id| tokio::spawn(count_polls(request(server.clone(), id)))).collect();
    drop(server.arrived.acquire_many(TASKS).await);
    tasks.iter().step_by(10).for_each(tokio::task::JoinHandle::abort);
    server.released.add_permits(TASKS as usize);
    let mut errors = Vec::new();
    for task in tasks {
        errors.extend(task.await.err());
    }
    let cancelled = errors.iter().filter(|error| error.is_cancelled()).count();
    (cancelled, errors.len() - cancelled)
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build().unwrap();
    assert_eq!(runtime.block_on(serve()), (1000, 1000));
    println!("{}", POLLS.load(Relaxed));
}
