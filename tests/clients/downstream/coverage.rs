//! Each shape of function, traced only under `--cfg traced`, to compare what coverage counts.

#[cfg_attr(traced, rangemark::traced)]
pub fn plain(n: u8) -> u8 {
    if n > 1 {
        return 3;
    }
    4
}

#[cfg_attr(traced, rangemark::traced(args(n)))]
pub async fn asynchronous(n: u8) -> u8 {
    if n > 1 {
        return 3;
    }
    4
}

#[cfg_attr(traced, rangemark::traced)]
pub fn returns_call(n: u8) -> impl Future<Output = u8> {
    let m = n + 1;
    std::future::ready(m)
}

#[cfg_attr(traced, rangemark::traced)]
pub fn returns_block(n: u8) -> impl Future<Output = u8> {
    let m = n + 1;
    async move {
        m + 1
    }
}
