//! `rounds COUNT [WORD]`: runs the floor and every case with WORD in its name, once per round, so that a
//! noisy moment hits all alike. Prints a line per run: the case, and wall and CPU nanoseconds per pair.

use rangemark_benches::cases::CASES;

fn main() {
    let mut arguments = std::env::args().skip(1);
    let (rounds, word): (usize, _) =
        (arguments.next().expect("COUNT").parse().expect("COUNT"), arguments.next().unwrap_or_default());
    let program = std::env::current_exe().unwrap();
    let mut cases: Vec<_> =
        CASES.iter().filter(|case| case.name.contains(&word) || case.name.starts_with("floor")).collect();
    for _ in 0..rounds {
        for case in &cases {
            let [wall, cpu] =
                case.measure(program.parent().unwrap(), case.pairs).map(|ns| ns as f64 / case.pairs as f64);
            println!("{}\t{wall}\t{}", case.name, cpu / case.threads() as f64);
        }
        cases.reverse();
    }
}
