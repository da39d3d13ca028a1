//! `ranges COUNT [THREADS [NAMES]]`: that many empty ranges in all, and nothing else.

fn main() {
    let argument = |index| std::env::args().nth(index).map_or(1, |word| word.parse().expect("a number"));
    let (count, threads, names): (usize, usize, usize) = (argument(1), argument(2), argument(3));
    let names: Vec<_> = (0..names).map(|index| format!("empty-{index}")).collect();
    let work = || match names.len() {
        1 => (0..count / threads).for_each(|_| drop(rangemark::range!("empty"))),
        _ => names.iter().cycle().take(count / threads).for_each(|name| drop(rangemark::range(name))),
    };
    std::thread::scope(|scope| {
        (1..threads).for_each(|_| drop(scope.spawn(work)));
        work();
    });
}
