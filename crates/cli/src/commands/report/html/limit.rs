//! Keeping the page's tables to a size that a browser can hold.

use std::collections::HashMap;

use rangemark_trace::stats::Statistics;
use rangemark_trace::text::units;

/// These take about 10 MB of the page.
const MAX_ROWS: usize = 20_000;

/// Cuts the end off the longest tables until all fit, and adds notes that say so.
pub fn shorten_tables(statistics: &mut Statistics) {
    if statistics.imbalance.len() > MAX_ROWS {
        let rows = units::counted((statistics.imbalance.len() - MAX_ROWS) as u64, "row");
        statistics.notes.push(format!("the imbalance leaves out its last {rows}; --top N keeps N"));
        statistics.imbalance.truncate(MAX_ROWS);
    }
    if statistics.rows.len() > MAX_ROWS {
        shorten_rows(statistics);
    }
}

/// Each kind in each group counts as a table, and keeps at least its first row.
fn shorten_rows(statistics: &mut Statistics) {
    let mut table_lengths = HashMap::new();
    let mut positions = Vec::with_capacity(statistics.rows.len());
    for row in &statistics.rows {
        let length = table_lengths.entry((row.group, row.kind)).or_insert(0);
        positions.push(*length);
        *length += 1;
    }
    let mut ranked = positions.clone();
    ranked.select_nth_unstable(MAX_ROWS);
    let kept_length = usize::max(ranked[MAX_ROWS], 1);

    let mut cut_rows = 0;
    let mut cut_calls = 0;
    let mut cut_ns = 0.0;
    for (row, position) in std::mem::take(&mut statistics.rows).into_iter().zip(positions) {
        if position < kept_length {
            statistics.rows.push(row);
        } else {
            cut_rows += 1;
            cut_calls += row.totals.calls();
            cut_ns += row.totals.durations.total() as f64;
        }
    }
    if cut_rows > 0 {
        statistics.notes.push(format!(
            "the tables leave out their last {}, with {} and a total of {}; --top N keeps N of each table, and \
             the other formats have all",
            units::counted(cut_rows, "row"),
            units::counted(cut_calls, "call"),
            units::duration(cut_ns)
        ));
    }
}
