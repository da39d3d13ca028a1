//! Uses the annotation API in the way that its argument names.

use std::path::Path;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use rangemark::{Config, Domain, TraceFuture, counter, mark, range, scope, task, traced};

static DB: Domain = Domain::new("db");

fn main() {
    match std::env::args().nth(1).expect("a scenario").as_str() {
        "every-kind" => every_kind(),
        "out-of-order" => out_of_order(),
        "deep" => (0..2).for_each(|_| descend(1000)),
        "pause" => pause(),
        "task-from-a-pause" => task_from_a_pause(),
        "only-if-enabled" => only_if_enabled(),
        "odd-names" => odd_names(),
        "values" => values(),
        "names" => names::call_all(),
        "futures" => futures(),
        "lazy" => lazy(),
        "config" => config(Config::new()),
        "config-alone" => config(Config::new().ignore_environment()),
        other => panic!("no scenario {other}"),
    }
}

fn every_kind() {
    scope!("outer");
    {
        scope!(domain: DB, "query", table = "users", rows = 3_u32);
        DB.mark("hit");
    }
    let job = task!("job", priority = -1);
    let worker = std::thread::Builder::new().name("worker".into()).spawn(move || drop(job.enter()));
    worker.unwrap().join().unwrap();
    counter("depth", 7);
    counter("load", 0.5);
}

fn out_of_order() {
    let first = range("first");
    let second = DB.range("second");
    drop(first);
    mark("between");
    drop(second);
}

#[traced]
fn descend(levels: u32) {
    if levels > 1 {
        descend(levels - 1);
    }
}

fn pause() {
    let before = range("before");
    rangemark::pause();
    assert!(!rangemark::enabled());
    let (during, hidden_task) = (range("during"), task("during"));
    mark("during");
    counter("during", 1);
    rangemark::resume();
    assert!(rangemark::enabled());
    drop((during, hidden_task));
    drop(range("after"));
    rangemark::pause();
    drop(before);
}

fn task_from_a_pause() {
    let connection = task("connection");
    rangemark::resume();
    for _ in 0..2 {
        let _polling = connection.enter();
        mark("inside");
    }
}

/// Marks and echoes each line of stdin.
fn only_if_enabled() {
    for line in std::io::stdin().lines().map(Result::unwrap) {
        if rangemark::enabled() {
            mark(&line);
        }
        println!("{line}");
    }
}

fn odd_names() {
    static MUTED: Domain = Domain::new("muted");
    static WITH_NUL: Domain = Domain::new("a\0b");
    for name in ["nul\0inside", "", "%s%n", &"long".repeat(1 << 18)] {
        let _range = WITH_NUL.range(name);
        let _task = task!(name, text = name);
        mark(name);
        counter(name, u64::MAX);
    }
    drop(MUTED.range("unheard"));
}

fn values() {
    let (name, shared) = (String::from("computed"), std::sync::Arc::<str>::from("é"));
    scope!(&name, small = 1_u8, negative = -2_i64, large = u64::MAX, float = 0.25_f32, flag = true);
    let _task = task!("task", text = shared, path = Path::new("/a"), time = Duration::from_micros(3));
    mark!(domain: DB, "mark", r#type = name);
    counter("unsigned", u64::MAX);
    counter("signed", i8::MIN);
    counter("float", 1.5_f32);
}

async fn yield_times(mut times: u32) {
    std::future::poll_fn(|_| match times.checked_sub(1) {
        Some(rest) => {
            times = rest;
            Poll::Pending
        }
        None => Poll::Ready(()),
    })
    .await;
}

/// Polls to the end, with a pause between polls.
fn block_on(future: impl Future) {
    let mut future = std::pin::pin!(future);
    while future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
        std::thread::sleep(Duration::from_millis(5));
    }
    mark("ready");
}

fn futures() {
    #[traced(args(times))]
    async fn asynchronous(times: u32) {
        yield_times(times).await;
    }
    #[traced]
    #[allow(clippy::manual_async_fn)]
    fn returns_block() -> impl Future<Output = ()> {
        async { yield_times(1).await }
    }
    #[traced]
    fn returns_call() -> impl Future<Output = ()> + Send {
        yield_times(1)
    }
    #[traced]
    fn returns_box() -> std::pin::Pin<Box<dyn Future<Output = ()>>> {
        Box::pin(async move { yield_times(1).await })
    }
    block_on(asynchronous(2));
    block_on(returns_block());
    block_on(returns_call());
    block_on(returns_box());
    block_on(yield_times(1).traced("adapter"));
    drop(asynchronous(9));
}

fn lazy() {
    fn noisy(what: &'static str) -> &'static str {
        println!("{what}");
        what
    }
    #[traced(args(value = noisy("attribute")))]
    fn function() {}
    scope!(noisy("name"), value = noisy("argument"));
    function();
}

fn config(config: Config) {
    config.mode("record").output("from-code").filter("-hidden").install().unwrap();
    drop((range("shown"), range("hidden")));
    assert!(Config::new().install().is_err());
}

mod names {
    use rangemark::traced;

    pub struct Store<T>(T);

    #[traced(domain = super::DB)]
    impl<T> Store<T> {
        fn get(&self) {}

        #[traced(name = "renamed", domain = "own")]
        fn put(&self) {}

        #[traced(skip)]
        fn skipped(&self) {}

        async fn fetch(&self) {}
    }

    trait Source {
        #[traced]
        fn provided(&self) {}
        fn required(&self);
    }

    mod elsewhere {
        impl<T> super::Source for super::Store<T> {
            #[rangemark::traced]
            fn required(&self) {}
        }
    }

    #[traced]
    extern "C" fn r#loop() {}

    #[traced]
    pub fn call_all() {
        let store = Store(0_u8);
        store.get();
        Store("another instance").get();
        store.put();
        store.skipped();
        store.provided();
        store.required();
        r#loop();
        super::block_on(store.fetch());
    }
}
