//! The time of a begin and end pair, for every case, under criterion.

use std::path::Path;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use rangemark_benches::cases::CASES;

fn pairs(criterion: &mut Criterion) {
    let programs = Path::new(env!("CARGO_BIN_EXE_ours")).parent().unwrap();
    let mut group = criterion.benchmark_group("pair");
    group
        .sampling_mode(SamplingMode::Flat)
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(2));
    for case in CASES {
        // A sample is one process. It makes the case's usual number of pairs, so that start-up never
        // dominates and no peer fills the memory, and its time is scaled to the number asked for.
        let sample = |asked: u64| {
            Duration::from_nanos(case.measure(programs, case.pairs)[0])
                .mul_f64(asked as f64 / case.pairs as f64)
        };
        group.bench_function(case.name, |bencher| bencher.iter_custom(sample));
    }
    group.finish();
}

criterion_group!(benches, pairs);
criterion_main!(benches);
