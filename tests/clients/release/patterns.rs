//! How a program for release 1 records the variables of a pattern, which that release gave as references.

use std::task::{Context, Waker};

struct Path<T>(T);

#[rangemark::traced(args(id, wide = *id as u64, odd = *id != 4, sum = 2 * *id + **size, length = (*name).len()))]
async fn handler(Path((id, size, name)): Path<(u8, Box<u8>, String)>) -> usize {
    usize::from(id + *size) + name.len()
}

#[rangemark::traced(args(area = *rows * *columns, first = *left, text = format!("{}", *right)))]
async fn borrowed(&(rows, columns): &(u8, u8), (left, ref right): (&u8, u8)) -> u8 {
    rows + columns + left + right
}

fn main() {
    let calls = async { (handler(Path((5, Box::new(2), "abc".into()))).await, borrowed(&(2, 3), (&4, 5)).await) };
    assert_eq!(std::pin::pin!(calls).poll(&mut Context::from_waker(Waker::noop())), (10, 14).into());
}
