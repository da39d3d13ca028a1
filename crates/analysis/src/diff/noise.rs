//! Telling a change from the spread between runs.

use distrs::StudentsT;

/// A busy machine now and then makes a run far slower. So this part of the runs, at either end, does not count.
const TRIMMED_PART: usize = 5;

/// The figure of each side, and how far they could differ by chance, if there is any telling.
pub(super) struct Estimate {
    pub old: f64,
    pub new: f64,
    pub margin: Option<f64>,
}

pub(super) fn mean(runs: &[f64]) -> f64 {
    runs.iter().sum::<f64>() / runs.len() as f64
}

/// The means of unrelated runs, with Welch's 95% interval. A side with one run is taken to spread as the other does.
pub(super) fn unpaired(old: &[f64], new: &[f64]) -> Estimate {
    const RISK: f64 = 0.05;
    let old_count = old.len() as f64;
    let new_count = new.len() as f64;
    let margin = match (variance(old), variance(new)) {
        (None, None) => None,
        (Some(both), None) | (None, Some(both)) => {
            Some(interval(both / old_count + both / new_count, old_count + new_count - 2.0, RISK))
        }
        (Some(old_variance), Some(new_variance)) => {
            let old_part = old_variance / old_count;
            let new_part = new_variance / new_count;
            let squared_error = old_part + new_part;
            let weights = old_part * old_part / (old_count - 1.0) + new_part * new_part / (new_count - 1.0);
            Some(interval(squared_error, squared_error.powi(2) / weights, RISK))
        }
    };
    Estimate { old: mean(old), new: mean(new), margin }
}

/// The trimmed means of runs that were made in pairs, with Yuen's interval for them. What slows both runs of a pair
/// cancels out. `risk` is the chance that the true change lies outside the interval.
pub(super) fn paired(old: &[f64], new: &[f64], risk: f64) -> Estimate {
    let count = old.len();
    let cut = count / TRIMMED_PART;
    // The mean of what is not cut, and the runs with those that are cut moved in to the nearest that is not.
    let trimmed = |runs: &[f64]| {
        let mut sorted = runs.to_vec();
        sorted.sort_by(f64::total_cmp);
        let kept = &sorted[cut..count - cut];
        (mean(kept), Vec::from_iter(runs.iter().map(|run| run.max(kept[0]).min(kept[kept.len() - 1]))))
    };
    let ((old, old_runs), (new, new_runs)) = (trimmed(old), trimmed(new));
    let changes: Vec<_> = new_runs.iter().zip(old_runs).map(|(new, old)| new - old).collect();
    let kept = (count - 2 * cut) as f64;
    let margin = variance(&changes)
        .map(|variance| interval(variance * (count - 1) as f64 / (kept * (kept - 1.0)), kept - 1.0, risk));
    Estimate { old, new, margin }
}

fn interval(squared_error: f64, freedom: f64, risk: f64) -> f64 {
    if squared_error == 0.0 {
        0.0
    } else {
        StudentsT::ppf(1.0 - risk / 2.0, freedom.max(1.0)) * squared_error.sqrt()
    }
}

fn variance(runs: &[f64]) -> Option<f64> {
    if runs.len() < 2 {
        return None;
    }
    let mean = mean(runs);
    Some(runs.iter().map(|run| (run - mean).powi(2)).sum::<f64>() / (runs.len() - 1) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_margin_follows_the_spread() {
        assert_eq!(unpaired(&[1.0], &[9.0]).margin, None);
        assert_eq!(unpaired(&[5.0, 5.0], &[6.0, 6.0]).margin, Some(0.0));
        let margin = unpaired(&[9.0, 10.0, 11.0], &[19.0, 20.0, 21.0]).margin.unwrap();
        assert!((margin - 2.776 * (2.0_f64 / 3.0).sqrt()).abs() < 0.003);
    }

    /// The machine's speed drifts by a factor of three, and two runs are held up for long.
    #[test]
    fn a_rise_in_28_of_30_pairs_is_no_noise() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut old: Vec<_> = (0..30).map(|pair| 100.0 + 7.0 * f64::from(pair)).collect();
        let new: Vec<_> = old.iter().map(|old| old * (1.1 + 0.3 * random.f64())).collect();
        (old[3], old[20]) = (900.0, 1500.0);
        let is_clear = |estimate: Estimate| estimate.new - estimate.old > estimate.margin.unwrap();
        assert!(is_clear(paired(&old, &new, 0.01)) && !is_clear(unpaired(&old, &new)));
    }

    #[test]
    fn equal_sides_differ_no_more_often_than_the_risk_says() {
        let mut random = fastrand::Rng::with_seed(2);
        for pairs in [3, 6, 12, 40] {
            let mut side = || Vec::from_iter((0..pairs).map(|_| 1.0 / (0.02 + random.f64())));
            let estimates = (0..2000).map(|_| paired(&side(), &side(), 0.01));
            let alarms =
                estimates.filter(|found| (found.new - found.old).abs() > found.margin.unwrap()).count();
            assert!(alarms <= 25, "{alarms} with {pairs} pairs");
        }
    }
}
