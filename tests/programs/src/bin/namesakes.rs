//! Annotations that share a name. The argument is how often `network::load` is called.

mod disk {
    #[rangemark::traced]
    pub fn load() {
        for cached in [true, false] {
            if cached {
                rangemark::scope!("read");
            } else {
                rangemark::scope!("read");
            }
        }
    }
}

mod network {
    #[rangemark::traced]
    pub fn load() {}
}

struct Id;

#[rangemark::traced]
impl From<u8> for Id {
    fn from(_: u8) -> Self {
        Self
    }
}

#[rangemark::traced]
impl From<bool> for Id {
    fn from(_: bool) -> Self {
        Self
    }
}

fn main() {
    rangemark::scope!("all");
    disk::load();
    for _ in 0..std::env::args().nth(1).map_or(2, |count| count.parse().expect("a count")) {
        network::load();
    }
    let _ = (Id::from(1), Id::from(true), Id::from(false));
    drop(rangemark::range("all"));
}
