use rangemark::traced;

#[traced]
const fn constant() {}

#[traced]
struct Solver;

#[traced(name = "all")]
impl Solver {
    fn new() -> Self {
        Self
    }
}

#[traced]
impl Solver {
    #[traced(bogus)]
    fn solve(&self) {}
}

trait Step {
    #[traced]
    fn step(&self);
}

impl Step for Solver {
    fn step(&self) {}
}

fn main() {
    constant();
    Solver::new().solve();
    Solver.step();
}
