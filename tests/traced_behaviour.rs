//! `#[traced]` changes no behaviour. Each case is compiled twice, bare and traced, and compared.

#![cfg(feature = "macros")]
#![deny(warnings, clippy::pedantic)]

use std::cell::{Cell, RefCell};
use std::fmt::Debug;
use std::panic::Location;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use rangemark::{Domain, Range, Task, Traced, traced};
use static_assertions::{assert_impl_all, assert_not_impl_any};

assert_not_impl_any!(Range: Send, Sync, Clone);
assert_impl_all!(Task: Send, Sync, Unpin, std::panic::UnwindSafe, std::panic::RefUnwindSafe);
assert_impl_all!(Domain: Send, Sync);
assert_impl_all!(Traced<std::future::Ready<u8>>: Send, Sync, Unpin);
assert_not_impl_any!(Traced<std::marker::PhantomPinned>: Unpin);

thread_local!(static DROPS: RefCell<String> = const { RefCell::new(String::new()) });

struct Noisy(char);

impl Drop for Noisy {
    fn drop(&mut self) {
        DROPS.with_borrow_mut(|drops| drops.push(self.0));
    }
}

async fn yield_once() {
    let mut yielded = false;
    std::future::poll_fn(
        |_| if std::mem::replace(&mut yielded, true) { Poll::Ready(()) } else { Poll::Pending },
    )
    .await;
}

/// Polls at most `polls` times, then drops the future.
fn poll_up_to<T>(polls: usize, future: impl Future<Output = T>) -> Option<T> {
    let mut future = pin!(future);
    (0..polls).find_map(|_| match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    })
}

fn run<T>(future: impl Future<Output = T>) -> T {
    poll_up_to(100, future).expect("the future finishes")
}

macro_rules! twice {
    ($($item:item)+) => {
        mod bare {
            use super::{Cell, Noisy, yield_once};
            pub struct Owner(pub Noisy);
            $($item)+
        }
        mod annotated {
            use super::{Cell, Noisy, yield_once};
            pub struct Owner(pub Noisy);
            $(#[rangemark::traced] $item)+
        }
    };
}

twice! {
    pub fn plain(a: Noisy, _b: Noisy, (c, _): (Noisy, Noisy)) -> char {
        let local = Noisy('l');
        drop(a);
        Noisy('t').0.max(local.0).max(c.0)
    }

    pub async fn named(a: Noisy, _b: Noisy, _: Noisy, mut d: Noisy, e: Noisy, give_up: bool) -> char {
        let local = Noisy('l');
        d.0 = a.0.to_ascii_uppercase();
        yield_once().await;
        if give_up {
            return local.0;
        }
        drop(e);
        Noisy('t').0
    }

    pub async fn patterns(a: Noisy, (b, _): (Noisy, Noisy), _: Noisy, [_, mut f]: [Noisy; 2], _g: Noisy) -> char {
        f.0 = 'F';
        yield_once().await;
        a.0.max(b.0).max(f.0)
    }

    impl Owner {
        pub async fn consume(self, b: Noisy, _c: Noisy) -> char {
            yield_once().await;
            self.0.0.max(b.0)
        }

        pub async fn consume_pair(mut self, (b, _): (Noisy, Noisy)) {
            self.0.0 = b.0.to_ascii_uppercase();
            yield_once().await;
        }
    }

    pub async fn not_sync(cell: Cell<u8>) -> u8 {
        cell.set(2);
        yield_once().await;
        cell.get()
    }

    #[allow(clippy::large_types_passed_by_value)]
    pub async fn large(parameter: [u8; 2048]) -> u8 {
        let local = [1_u8; 2048];
        yield_once().await;
        std::hint::black_box(&local)[0] + std::hint::black_box(&parameter)[0]
    }
}

macro_rules! assert_same_drops {
    ($run:expr) => {{
        let bare = {
            use bare::*;
            $run;
            DROPS.take()
        };
        let traced = {
            use annotated::*;
            $run;
            DROPS.take()
        };
        assert!(bare.len() >= 3, "{bare}");
        assert_eq!(traced, bare, "{}", stringify!($run));
    }};
}

#[test]
fn drop_order_is_kept_when_finished_cancelled_or_never_polled() {
    let n = Noisy;
    assert_same_drops!(plain(n('a'), n('b'), (n('c'), n('d'))));
    for polls in 0..3 {
        for give_up in [false, true] {
            assert_same_drops!(poll_up_to(polls, named(n('a'), n('b'), n('c'), n('d'), n('e'), give_up)));
        }
        assert_same_drops!(poll_up_to(
            polls,
            patterns(n('a'), (n('b'), n('c')), n('d'), [n('e'), n('f')], n('g'))
        ));
        assert_same_drops!(poll_up_to(polls, Owner(n('a')).consume(n('b'), n('c'))));
        assert_same_drops!(poll_up_to(polls, Owner(n('a')).consume_pair((n('b'), n('c')))));
    }
}

#[test]
fn a_future_that_owns_a_cell_stays_send() {
    fn send<T: Send>(value: T) -> T {
        value
    }
    assert_eq!(run(send(bare::not_sync(Cell::new(0)))), run(send(annotated::not_sync(Cell::new(0)))));
}

#[test]
fn a_future_grows_by_a_few_words_and_a_copy_of_its_parameters() {
    let (bare, traced) = (size_of_val(&bare::large([0; 2048])), size_of_val(&annotated::large([0; 2048])));
    assert!(traced <= bare + 2048 + 6 * size_of::<usize>(), "{bare} became {traced}");
    assert!(size_of::<Range>() <= size_of::<u64>());
}

#[test]
fn track_caller_sees_the_caller() {
    #[traced]
    #[track_caller]
    fn line() -> u32 {
        Location::caller().line()
    }
    assert_eq!(line(), line!());
}

#[test]
fn async_bodies_convert_errors_and_coerce() {
    #[traced(args(text))]
    async fn parse(text: &str) -> Result<Box<dyn Debug>, Box<dyn std::error::Error>> {
        yield_once().await;
        if text.is_empty() {
            return Ok(Box::new("empty"));
        }
        Ok(Box::new(text.parse::<u8>()?))
    }
    #[traced]
    async fn boxed(first: bool) -> Box<dyn Debug> {
        yield_once().await;
        if first { Box::new(1) } else { Box::new("two") }
    }
    #[traced]
    async fn opaque(bytes: &[u8]) -> Option<(impl Iterator<Item = &u8>, impl Fn(u8) -> u8 + Copy)> {
        yield_once().await;
        Some((bytes.get(1..)?.iter(), |byte| byte + 1))
    }
    #[traced]
    async fn never() -> ! {
        loop {
            yield_once().await;
        }
    }
    assert_eq!(format!("{:?} {:?}", run(parse("7")), run(boxed(false))), "Ok(7) \"two\"");
    assert!(run(parse("x")).is_err());
    let (rest, next) = run(opaque(&[1, 2])).unwrap();
    assert_eq!(rest.copied().map(next).collect::<Vec<_>>(), [3]);
    assert!(poll_up_to(3, never()).is_none());
}

#[test]
#[allow(unsafe_code)]
fn every_kind_of_signature_is_accepted() {
    mod renamed {
        pub use rangemark as marks;
    }
    struct Array<const N: usize>;

    #[traced(crate = renamed::marks, domain = "maths", args(r#type, less = r#type < 3, size = size_of::<Result<T, u8>>()))]
    pub(crate) fn generic<'a, T: Fn(u8) -> u8, const N: usize>(
        r#type: u8,
        f: &'a T,
    ) -> (Array<{ 1 + 1 }>, &'a T, u8)
    where
        for<'b> &'b T: Sized,
    {
        #![allow(clippy::identity_op)]
        const ZERO: u8 = 0;
        use std::convert::identity;
        (Array, f, identity(f(r#type)) + ZERO)
    }
    #[traced]
    unsafe extern "C" fn read(pointer: *const u8) -> u8 {
        // SAFETY: the caller passes a valid pointer.
        unsafe { *pointer }
    }
    #[traced(args(x, y))]
    async fn conditional(#[cfg(any())] absent: u8, &(x, mut y): &(u8, u8)) -> u8 {
        yield_once().await;
        y += x;
        y
    }
    #[traced]
    fn no_capture(task: u8, output: u8) -> impl Future<Output = u8> {
        std::future::ready(task + output)
    }
    #[traced]
    fn early(stop: bool) -> impl Future<Output = u8> + Clone {
        if stop {
            return std::future::ready(0);
        }
        std::future::ready(1)
    }
    macro_rules! assembled {
        ($visibility:vis $name:ident $type:ty, $body:block) => {
            #[traced]
            $visibility async fn $name() -> $type $body
        };
    }
    assembled!(pub(crate) five u8, { yield_once().await; 5 });

    assert_eq!(generic::<_, 0>(1, &|n| n + 1).2, 2);
    // SAFETY: a reference is a valid pointer.
    assert_eq!(unsafe { read(&3) }, 3);
    assert_eq!(
        [run(conditional(&(1, 3))), run(five()), run(no_capture(2, 4)), run(early(false))],
        [4, 5, 6, 1]
    );
}

#[test]
fn blocks_keep_their_other_members() {
    struct Wrapper<T>(T);
    macro_rules! method {
        ($name:ident) => {
            fn $name(&self) -> &T {
                &self.0
            }
        };
    }
    #[traced]
    impl<T> Wrapper<T> {
        const LESS: bool = { 1 } < 2;
        method!(first);
        method! { second }
        const fn new(value: T) -> Self {
            Self(value)
        }
        #[rangemark::traced(skip)]
        fn skipped(self) -> T {
            self.0
        }
    }
    #[traced]
    trait Shape {
        type Side: Into<u32>;
        fn side(&self) -> Self::Side;
        fn area(&self) -> u32 {
            self.side().into().pow(2)
        }
    }
    #[traced]
    impl Shape for Wrapper<u8> {
        type Side = u8;
        fn side(&self) -> u8 {
            self.0
        }
    }
    let wrapper = const { Wrapper::new(3_u8) };
    assert_eq!((Wrapper::<u8>::LESS, wrapper.first(), wrapper.second(), wrapper.area()), (true, &3, &3, 9));
    assert_eq!(wrapper.skipped(), 3);
}

#[test]
fn a_method_of_a_traced_block_needs_no_import() {
    mod unimported {
        pub struct Pump;

        #[rangemark::traced]
        impl Pump {
            #[traced(name = "first")]
            pub fn one() -> u8 {
                1
            }
            #[traced(skip)]
            pub const fn two() -> u8 {
                2
            }
        }
    }
    assert_eq!(unimported::Pump::one() + unimported::Pump::two(), 3);
}

#[test]
fn async_trait_works_in_either_order() {
    #[async_trait::async_trait]
    trait Source {
        async fn read(&self, text: &str) -> Result<u8, std::num::ParseIntError>;
    }
    struct Inside;
    #[async_trait::async_trait]
    impl Source for Inside {
        #[traced(args(text))]
        async fn read(&self, text: &str) -> Result<u8, std::num::ParseIntError> {
            yield_once().await;
            Ok(text.parse::<u8>()? + 1)
        }
    }
    struct Outside;
    #[traced]
    #[async_trait::async_trait]
    impl Source for Outside {
        async fn read(&self, text: &str) -> Result<u8, std::num::ParseIntError> {
            yield_once().await;
            Ok(text.parse::<u8>()? + 2)
        }
    }
    let sources: [&dyn Source; 2] = [&Inside, &Outside];
    assert_eq!(sources.map(|source| run(source.read("1"))), [Ok(2), Ok(3)]);
}
