//! Keeping the tables to a size that a browser can hold.

use std::collections::HashMap;

use rangemark_trace::stats::Row;
use rangemark_trace::text::units;

/// The rows that were cut.
#[derive(Default)]
pub struct LeftOut {
    rows: u64,
    calls: u64,
    ns: f64,
}

impl LeftOut {
    /// By row: whether it stays, if the ends are cut off the longest tables until their costs fit the budget. Each kind in
    /// each group counts as a table.
    pub fn cut(&mut self, rows: &[Row], cost: impl Fn(usize) -> usize, budget: usize) -> Vec<bool> {
        let mut table_lengths = HashMap::new();
        let mut by_position = Vec::with_capacity(rows.len());
        for (index, row) in rows.iter().enumerate() {
            let length = table_lengths.entry((row.group, row.kind)).or_insert(0_u32);
            by_position.push((*length, index));
            *length += 1;
        }
        by_position.sort_unstable();

        let mut is_kept = vec![true; rows.len()];
        let mut spent = 0;
        for (_, index) in by_position {
            spent += cost(index);
            if spent > budget {
                is_kept[index] = false;
                self.rows += 1;
                self.calls += rows[index].totals.calls();
                self.ns += rows[index].totals.durations.total() as f64;
            }
        }
        is_kept
    }

    pub fn note(&self) -> Option<String> {
        (self.rows > 0).then(|| {
            format!(
                "the tables leave out their last {}, with {} and a total of {}; `rangemark report` has all, and its \
                 --top N keeps N of each table in a page",
                units::counted(self.rows, "row"),
                units::counted(self.calls, "call"),
                units::duration(self.ns)
            )
        })
    }
}
