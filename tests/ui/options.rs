use rangemark::traced;

#[traced(nmae = "x")]
fn unknown() {}

#[traced(name = 7)]
fn not_a_string() {}

#[traced(name = "a", name = "b")]
fn twice() {}

#[traced(skip(secret))]
fn skip_with_a_list(_secret: u8) {}

#[traced(args(items.len()))]
fn no_key(_items: &[u8]) {}

#[traced(crate = "rangemark")]
fn quoted_crate() {}

fn main() {
    unknown();
    not_a_string();
    twice();
    skip_with_a_list(1);
    no_key(&[]);
    quoted_crate();
    rangemark::scope!("step {}", 1);
}
