//! A program that has no annotations of its own.

fn main() {
    println!("{}", library::triangle(4));
}
