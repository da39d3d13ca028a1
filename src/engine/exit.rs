//! `RANGEMARK=summary` and `RANGEMARK=perfetto`.

pub fn arm() {}
