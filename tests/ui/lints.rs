#![deny(dead_code, unused_variables, unused_mut, unused_must_use)]

use rangemark::traced;

#[traced]
fn never_called() {}

#[traced]
fn plain(unused: u8, mut unchanged: u8) -> u8 {
    unchanged
}

#[traced]
async fn asynchronous(unused: u8, mut unchanged: u8, #[allow(unused_variables)] allowed: u8, shown: u8) -> String {
    format!("{shown}{}", unchanged)
}

#[traced]
async fn with_pattern((used, unused): (u8, u8), also_unused: u8) -> u8 {
    used
}

fn main() {
    rangemark::range("dropped at once");
    plain(1, 2);
    drop(asynchronous(1, 2, 3, 4));
    drop(with_pattern((1, 2), 3));
}
