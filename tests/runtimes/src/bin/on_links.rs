//! Work that is handed from thread to thread. The arguments are a scenario, and for some a count.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rangemark::{Link, TraceFuture, link, mark, range, scope, task, traced};
use rayon::prelude::*;
use tracing::{Instrument, Span, info_span};
use tracing_subscriber::prelude::*;

fn main() {
    let argument = |index| std::env::args().nth(index).unwrap_or_default();
    let count = argument(2).parse().unwrap_or(0);
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap();
    match argument(1).as_str() {
        "everywhere" => {
            runtime.block_on(requests(|id| task!("request", id = id).wrap(hand_over_everywhere(id))))
        }
        "tracing" => {
            tracing_subscriber::registry().with(rangemark::TracingLayer::new()).init();
            runtime.block_on(requests(|id| spans(id).instrument(info_span!("request", id))));
        }
        "odd" => odd_links(),
        "relay" => relay(count),
        "queue" => queue(),
        "async-queue" => runtime.block_on(async_queue()),
        "many" => runtime.block_on(many(count, 1000)),
        "backlog" => runtime.block_on(many(count, count)),
        "all-open" => {
            scope!("request");
            let futures = Vec::from_iter((0..count).map(|_| async {}.traced("spawned")));
            futures.into_iter().for_each(|future| runtime.block_on(future));
        }
        other => panic!("no scenario {other}"),
    }
}

async fn requests<F: Future<Output = ()> + Send + 'static>(request: impl Fn(u64) -> F) {
    for handle in Vec::from_iter((0..20).map(|id| tokio::spawn(request(id)))) {
        handle.await.unwrap();
    }
}

async fn nap() {
    tokio::time::sleep(Duration::from_millis(2)).await;
}

#[traced(args(id))]
async fn async_fn(id: u64) {
    nap().await;
}

#[traced(args(id))]
fn begun_at_the_call(id: u64) -> impl Future<Output = ()> + Send {
    nap()
}

fn work(link: Link, name: &str, id: u64) {
    let _for_request = link.enter();
    scope!(name, id = id);
    scope!("inner");
}

/// Every piece of work has the request's id as its argument.
async fn hand_over_everywhere(id: u64) {
    tokio::spawn(task!("wrapped", id = id).wrap(nap())).await.unwrap();
    tokio::spawn(async_fn(id).linked()).await.unwrap();
    tokio::spawn(begun_at_the_call(id).linked()).await.unwrap();
    tokio::spawn(async move { rangemark::mark!("marked", id = id) }.linked()).await.unwrap();
    tokio::spawn(nap().traced("traced")).await.unwrap();
    nap().traced("awaited").await;
    let link = link();
    tokio::task::spawn_blocking(move || work(link, "blocking", id)).await.unwrap();
    thread::spawn(move || work(link, "thread", id)).join().unwrap();
    (0..8).into_par_iter().for_each(|_| work(link, "rayon", id));
}

/// The same with nothing but `tracing`.
async fn spans(id: u64) {
    tokio::spawn(nap().instrument(info_span!("spawned", id))).await.unwrap();
    let blocking = info_span!("blocking", id);
    tokio::task::spawn_blocking(move || blocking.in_scope(|| drop(info_span!("inner").entered())))
        .await
        .unwrap();
    let request = Span::current();
    let worker = thread::spawn(move || {
        let _worker = info_span!("worker").entered();
        drop(info_span!(parent: &request, "adopted", id).entered());
        drop(info_span!("follower", id).follows_from(&request).enter());
    });
    worker.join().unwrap();
}

#[allow(unsafe_code)]
fn odd_links() {
    let on_thread =
        |link: Link, name: &'static str| thread::spawn(move || work(link, name, 0)).join().unwrap();
    on_thread(link(), "from nowhere");
    on_thread(Link::default(), "default");
    let outliving = {
        scope!("over");
        link()
    };
    on_thread(outliving, "outliving");

    scope!("origin");
    rangemark::pause();
    let paused = link();
    on_thread(outliving, "unseen");
    rangemark::resume();
    on_thread(paused, "paused");
    let passed_on = {
        let _entered = outliving.enter();
        link()
    };
    on_thread(passed_on, "passed on");

    let (entered, crossing) = (outliving.enter(), range("crossing"));
    drop(entered);
    drop(crossing);
    mark("afterwards");

    let before_fork = link();
    // SAFETY: the child only annotates, and then ends.
    if unsafe { libc::fork() } == 0 {
        scope!("child");
        for _ in 0..10_000 {
            let _ = link();
        }
        work(before_fork, "forked", 0);
        // SAFETY: it takes no pointer.
        unsafe { libc::_exit(0) };
    }
    // SAFETY: the status may be null.
    unsafe { libc::wait(std::ptr::null_mut()) };
}

/// Each step is caused by the one before.
fn relay(count: u64) {
    let mut baton = Link::default();
    for _ in 0..count {
        let _entered = baton.enter();
        scope!("step");
        baton = link();
    }
}

/// The first of four requests stalls the worker, and then ends at once. The others take longer, for they also wait after it.
fn queue() {
    let (jobs, queue) = mpsc::channel::<(Link, u64, mpsc::Sender<()>)>();
    let (started, has_started) = mpsc::channel();
    thread::spawn(move || {
        scope!("worker");
        for (link, id, done) in queue {
            let entered = link.enter();
            let job = range("job");
            if id == 0 {
                scope!("stall");
                started.send(()).unwrap();
                thread::sleep(Duration::from_millis(600));
            }
            drop((job, entered, done));
        }
    });
    thread::scope(|threads| {
        for id in 0..4 {
            let jobs = &jobs;
            threads.spawn(move || {
                scope!("request", id = id);
                let (done, is_done) = mpsc::channel();
                jobs.send((link(), id, done)).unwrap();
                let _ = is_done.recv();
                thread::sleep(Duration::from_millis(300 * id.min(1)));
            });
            if id == 0 {
                has_started.recv().unwrap();
            }
        }
    });
}

/// One task serves all requests in turn, and holds no thread while it waits for the first.
async fn async_queue() {
    let (jobs, mut queue) =
        tokio::sync::mpsc::unbounded_channel::<(Link, tokio::sync::oneshot::Sender<()>)>();
    tokio::spawn(async move {
        let mut ms = 600;
        while let Some((link, _done)) = queue.recv().await {
            let name = if ms > 0 { "first job" } else { "job" };
            let job = async {
                tokio::time::sleep(Duration::from_millis(std::mem::take(&mut ms))).traced(name).await
            };
            link.wrap(job).await;
        }
    });
    let request = |_| {
        let jobs = jobs.clone();
        let body = async move {
            let (done, is_done) = tokio::sync::oneshot::channel();
            jobs.send((link(), done)).unwrap();
            let _ = is_done.await;
        };
        body.traced("request")
    };
    requests(request).await;
}

#[traced]
async fn spawned() {}

/// Spawns `count` linked tasks, `batch` at a time, each batch from a request of its own.
async fn many(count: u64, batch: u64) {
    for _ in 0..count / batch {
        let request = async {
            for handle in Vec::from_iter((0..batch).map(|_| tokio::spawn(spawned().linked()))) {
                handle.await.unwrap();
            }
        };
        request.traced("request").await;
    }
}
