//! Telling a change from the spread between runs.

/// The mean of one side's runs.
pub(super) fn mean(runs: &[f64]) -> f64 {
    runs.iter().sum::<f64>() / runs.len() as f64
}

/// How far the two means could differ by chance: Welch's 95% interval. A side with one run is taken to
/// spread as the other does; with one run each there is no telling.
pub(super) fn margin(old: &[f64], new: &[f64]) -> Option<f64> {
    let old_count = old.len() as f64;
    let new_count = new.len() as f64;
    match (variance(old), variance(new)) {
        (None, None) => None,
        (Some(both), None) | (None, Some(both)) => {
            Some(interval(both / old_count + both / new_count, old_count + new_count - 2.0))
        }
        (Some(old_variance), Some(new_variance)) => {
            let old_part = old_variance / old_count;
            let new_part = new_variance / new_count;
            let squared_error = old_part + new_part;
            let weights = old_part * old_part / (old_count - 1.0) + new_part * new_part / (new_count - 1.0);
            Some(interval(squared_error, squared_error.powi(2) / weights))
        }
    }
}

fn interval(squared_error: f64, freedom: f64) -> f64 {
    if squared_error == 0.0 { 0.0 } else { student_95(freedom) * squared_error.sqrt() }
}

fn variance(runs: &[f64]) -> Option<f64> {
    if runs.len() < 2 {
        return None;
    }
    let mean = mean(runs);
    Some(runs.iter().map(|run| (run - mean).powi(2)).sum::<f64>() / (runs.len() - 1) as f64)
}

/// The two-sided 95% point of Student's t, within 1%.
fn student_95(freedom: f64) -> f64 {
    match freedom {
        ..2.0 => 12.706 * (4.303_f64 / 12.706).powf(2.0 - 2.0 / freedom),
        _ => 1.96 + 2.37 / freedom + 2.82 / freedom.powi(2) + 3.6 / freedom.powi(3),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn students_t_matches_the_table() {
        for (freedom, expected) in [(1.0, 12.706), (2.0, 4.303), (3.0, 3.182), (5.0, 2.571), (30.0, 2.042)] {
            assert!((student_95(freedom) / expected - 1.0).abs() < 0.01, "{freedom}");
        }
    }

    #[test]
    fn the_margin_follows_the_spread() {
        assert_eq!(margin(&[1.0], &[9.0]), None);
        assert_eq!(margin(&[5.0, 5.0], &[6.0, 6.0]), Some(0.0));
        let margin = margin(&[9.0, 10.0, 11.0], &[19.0, 20.0, 21.0]).unwrap();
        assert!((margin - 2.776 * (2.0_f64 / 3.0).sqrt()).abs() < 0.03);
    }
}
