//! Functions that are easy for an attribute to break, traced only under `--cfg traced`.
//! Each arrow in a comment gives the next range or task of the trace.

#![forbid(unsafe_code)]
#![allow(clippy::unused_async, clippy::unused_self)]

#[allow(clippy::pedantic)]
mod executor {
    use std::future::Future;
    use std::task::{Context, Poll, Waker};

    pub fn finish<T>(future: impl Future<Output = T>) -> T {
        let mut future = std::pin::pin!(future);
        loop {
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                return output;
            }
        }
    }

    pub async fn pause() {
        let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
        std::future::poll_fn(|_| polls.next().unwrap()).await;
    }
}

use executor::finish;

pub struct Extract<T>(T);

mod temporaries {
    #![forbid(unused, clippy::correctness, clippy::suspicious, clippy::complexity)]

    use std::sync::{Arc, Mutex};

    use crate::{finish, Extract};

    #[cfg_attr(traced, rangemark::traced)]
    async fn handler(Extract(state): Extract<Arc<Mutex<u8>>>) -> u8 {
        *state.lock().unwrap()
    }

    #[cfg_attr(traced, rangemark::traced)]
    async fn beside_a_pattern(state: Mutex<u8>, [step, _]: [u8; 2]) -> u8 {
        *state.lock().unwrap() + step
    }

    pub fn run() {
        assert_eq!(finish(handler(Extract(Arc::new(Mutex::new(1))))), 1); // => task app/handler
        assert_eq!(finish(beside_a_pattern(Mutex::new(1), [2, 0])), 3); // => task app/beside_a_pattern
    }
}

/// A `let` cannot shadow a unit struct, whatever its hygiene. Schema macros write such names.
mod names {
    #![forbid(unused, clippy::correctness, clippy::suspicious, clippy::complexity)]

    #[allow(non_camel_case_types)]
    mod columns {
        pub struct future;
        pub struct output;
        pub struct target;
        pub struct task;
        pub struct visit;
    }
    use columns::{future, target, task, visit};

    #[cfg_attr(traced, rangemark::traced(args(size = 1)))]
    async fn imported() -> usize {
        size_of_val(&(future, target, task, visit))
    }

    #[cfg_attr(traced, rangemark::traced)]
    async fn imported_inside() -> usize {
        use columns::output;
        size_of_val(&output)
    }

    #[cfg_attr(traced, rangemark::traced(domain = LOCAL, args(limit = LIMIT)))]
    fn own_items() -> u8 {
        static LOCAL: rangemark::Domain = rangemark::Domain::new("local");
        const LIMIT: u8 = 9;
        std::hint::black_box(&LOCAL);
        LIMIT
    }

    pub fn run() {
        assert_eq!(crate::finish(imported()), 0); // => task app/imported size=1
        assert_eq!(crate::finish(imported_inside()), 0); // => task app/imported_inside
        assert_eq!(own_items(), 9); // => range local/own_items limit=9
    }
}

mod arguments {
    use crate::{executor::pause, finish, Extract};

    #[cfg_attr(traced, rangemark::traced(args(even = id % 2 == 0 && id > 1, boxed = *size + 1)))]
    async fn steps(Extract((id, size)): Extract<(u8, Box<u8>)>) -> u8 {
        rangemark::mark("before");
        pause().await;
        rangemark::mark("after");
        id + *size
    }

    #[async_trait::async_trait]
    trait Grid {
        async fn cells(&mut self, extent: (u8, u8), name: String) -> usize;
    }

    struct Sheet(u8);

    #[cfg_attr(traced, rangemark::traced(domain = "grid"))]
    #[async_trait::async_trait]
    impl Grid for Sheet {
        #[cfg_attr(traced, rangemark::traced(args(rows, wide = columns > rows, layers = self.0, name)))]
        async fn cells(&mut self, (rows, columns): (u8, u8), name: String) -> usize {
            usize::from(rows * columns * self.0) + name.len()
        }
    }

    pub fn run() {
        assert_eq!(finish(steps(Extract((4, Box::new(2))))), 6); // => task app/steps even=True boxed=3
                                                                 // => task grid/Sheet::cells rows=2 wide=True layers=1 name=a
        assert_eq!(finish(Sheet(1).cells((2, 3), "a".into())), 7);
    }
}

mod blocks {
    #[cfg(traced)]
    use rangemark::traced as timed;

    #[async_trait::async_trait]
    trait Filter<T> {
        async fn keeps(&self, item: &T) -> bool;
        async fn name(&self, item: &T) -> &'static str;
    }

    struct Pump;

    // `T` need not be `Sync`, as long as the futures do not hold the references.
    #[cfg_attr(traced, rangemark::traced)]
    #[async_trait::async_trait]
    impl<T> Filter<T> for Pump {
        async fn keeps(&self, _: &T) -> bool {
            true
        }

        async fn name(&self, _item: &T) -> &'static str {
            "pump"
        }
    }

    #[cfg_attr(traced, rangemark::traced(domain = "pump"))]
    impl Pump {
        fn prime(&self) {}

        #[cfg_attr(traced, rangemark::traced(skip))]
        fn rest(&self) {}

        #[cfg_attr(traced, cfg_attr(all(), inline, timed(name = "drain")))]
        fn empty(&self) {}

        #[cfg_attr(any(), rangemark::traced(skip))]
        fn stop(&self) {}
    }

    pub fn run() {
        assert!(crate::finish(Pump.keeps(&std::cell::Cell::new(0)))); // => task app/Pump::keeps
        assert_eq!(crate::finish(Pump.name(&0)), "pump"); // => task app/Pump::name
        Pump.prime(); // => range pump/Pump::prime
        Pump.rest();
        Pump.empty(); // => range pump/drain
        Pump.stop(); // => range pump/Pump::stop
    }
}

mod macros {
    #![forbid(unused, clippy::correctness, clippy::suspicious, clippy::complexity)]

    use std::future::{ready, Future};

    use crate::finish;

    macro_rules! many {
        ($item:ty) => { impl Iterator<Item = $item> };
    }

    macro_rules! ensure {
        ($condition:expr) => {
            if !$condition {
                return ready(0);
            }
        };
    }

    macro_rules! fragments {
        ($sum:expr, $object:ty) => {
            #[cfg_attr(traced, rangemark::traced(args(twice = $sum * 2)))]
            fn doubled(value: &$object) -> String {
                const ONE: u8 = 1;
                let product = $sum * 2 * ONE;
                format!("{value:?} {product}")
            }
        };
    }

    fragments!(1 + 2, dyn std::fmt::Debug + Send);

    #[cfg_attr(traced, rangemark::traced)]
    async fn counting() -> many!(u8) {
        1..4
    }

    #[cfg_attr(traced, rangemark::traced)]
    fn halved(number: u8) -> impl Future<Output = u8> {
        ensure!(number > 1);
        ready(number / 2)
    }

    pub fn run() {
        assert_eq!(doubled(&0), "0 6"); // => range app/doubled twice=6
        assert_eq!(finish(counting()).sum::<u8>(), 6); // => task app/counting
        assert_eq!(finish(halved(1)), 0); // => task app/halved
        assert_eq!(finish(halved(8)), 4); // => task app/halved
    }
}

mod results {
    #![forbid(unused, clippy::correctness, clippy::suspicious, clippy::complexity)]

    use std::future::{ready, Future, Ready};
    use std::pin::Pin;

    use crate::finish;

    trait Route: Fn(&str) -> usize {}
    impl<F: Fn(&str) -> usize> Route for F {}

    #[cfg_attr(traced, rangemark::traced)]
    async fn trimmer(prefix: char) -> Option<impl Fn(&str) -> &str> {
        prefix.is_ascii().then_some(())?;
        Some(str::trim)
    }

    #[cfg_attr(traced, rangemark::traced)]
    async fn route(extra: usize) -> impl Route {
        move |path| path.len() + extra
    }

    #[cfg_attr(traced, rangemark::traced)]
    async fn awaitable() -> Ready<u8> {
        ready(1)
    }

    #[cfg_attr(traced, rangemark::traced)]
    fn factory() -> impl Fn() -> Pin<Box<dyn Future<Output = u8>>> {
        || Box::pin(async { 2 })
    }

    #[cfg_attr(traced, rangemark::traced)]
    async fn depth(levels: u8) -> u8 {
        if levels == 0 {
            0
        } else {
            Box::pin(depth(levels - 1)).await + 1
        }
    }

    #[cfg_attr(traced, rangemark::traced)]
    async fn endless() -> std::convert::Infallible {
        loop {
            crate::executor::pause().await;
        }
    }

    #[track_caller]
    #[cfg_attr(traced, rangemark::traced)]
    fn located(skip: bool) -> impl Future<Output = u32> {
        if skip {
            return ready(0);
        }
        ready(std::panic::Location::caller().line())
    }

    pub fn run() {
        fn send<T: Send>(value: T) -> T {
            value
        }
        assert_eq!(finish(trimmer('a')).unwrap()(" a "), "a"); // => task app/trimmer
        assert_eq!(finish(route(1))("/"), 2); // => task app/route
        assert_eq!(finish(finish(awaitable())), 1); // => task app/awaitable
        assert_eq!(finish(factory()()), 2); // => range app/factory
                                            // => task app/depth
        assert_eq!(finish(send(depth(1))), 1); // => task app/depth
        drop(endless());
        assert_eq!(finish(located(false)), line!()); // => range app/located
    }
}

mod lints {
    #![forbid(unused, clippy::correctness, clippy::suspicious, clippy::complexity)]

    use std::cmp::Ordering;
    use std::marker::PhantomData;

    struct Id<T>(u8, PhantomData<T>);

    impl<T> Copy for Id<T> {}

    #[cfg_attr(traced, rangemark::traced)]
    impl<T> Clone for Id<T> {
        fn clone(&self) -> Self {
            *self
        }
    }

    #[derive(PartialEq, Eq)]
    struct Rank(u8);

    impl Ord for Rank {
        fn cmp(&self, other: &Self) -> Ordering {
            other.0.cmp(&self.0)
        }
    }

    #[cfg_attr(traced, rangemark::traced)]
    impl PartialOrd for Rank {
        fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
            Some(self.cmp(other))
        }
    }

    #[cfg_attr(traced, rangemark::traced)]
    #[expect(clippy::unused_async, reason = "a router needs it")]
    async fn health() -> u8 {
        1
    }

    pub fn run() {
        assert_eq!(Clone::clone(&Id::<()>(1, PhantomData)).0, 1); // => range app/Id::clone
        assert!(Rank(1) > Rank(2)); // => range app/Rank::partial_cmp
        assert_eq!(crate::finish(health()), 1); // => task app/health
    }
}

fn main() {
    temporaries::run();
    names::run();
    arguments::run();
    blocks::run();
    macros::run();
    results::run();
    lints::run();
}
