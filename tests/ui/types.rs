use rangemark::traced;

struct Matrix;

#[traced(args(matrix))]
fn not_a_value(matrix: Matrix) {}

#[traced(args(missing))]
fn no_such_parameter() {}

fn main() {}
