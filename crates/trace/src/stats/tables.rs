//! The columns of a table of rows, and of the table of imbalance.

use super::grouping::Grouping;
use super::imbalance::Imbalance;
use super::metric::Metric;
use super::row::Row;
use super::sorting::for_each_equal;
use crate::text::{Table, TextColumn, brief_kernel_name, units};
use crate::{Kind, Site};

/// Deeper rows show their depth as a number.
const MAX_INDENTED_DEPTH: usize = 24;

/// A table whose first column has this heading, and whose rows are mostly of this kind. What they are sorted by
/// has a column, even if it usually has none.
pub(super) fn row_table(heading: &str, kind: Kind, rows: &[&Row], sorted_by: Option<Metric>) -> Table {
    let mut names = TextColumn::left(heading);
    let mut domains = TextColumn::left("domain");
    let mut kinds = TextColumn::left("kind");
    let mut sites = Vec::with_capacity(rows.len());
    let mut has_other_kind = false;
    for row in rows {
        names.push(&indented_name(row));
        domains.push(&row.domain);
        kinds.push(row.kind.as_str());
        sites.push(NameAndSite { name: &row.name, site: row.site.as_deref() });
        has_other_kind |= row.kind != kind;
    }
    let mut table = Table::default();
    table.add(names);
    table.add(argument_column(rows));
    table.add_if_varied(domains);
    if has_other_kind {
        table.add(kinds);
    }
    let mut metrics = Metric::columns();
    match sorted_by {
        Some(metric) if !metrics.contains(&metric) => metrics.push(metric),
        _ => {}
    }
    for &metric in &metrics {
        let mut column = TextColumn::right(metric_heading(metric, kind, rows));
        for row in rows {
            column.push(&metric.cell(row));
        }
        table.add(column);
    }
    table.add(site_column(&sites));
    table
}

/// It is blank unless the report is by an argument.
fn argument_column(rows: &[&Row]) -> TextColumn {
    let Some(first) = rows.iter().find_map(|row| row.argument.as_ref()) else { return TextColumn::left("") };
    let mut column = TextColumn::left(&first.key);
    for row in rows {
        column.push(&row.argument.as_ref().map(|argument| argument.value.to_string()).unwrap_or_default());
    }
    column
}

fn indented_name(row: &Row) -> String {
    let mut name = "  ".repeat(row.depth.min(MAX_INDENTED_DEPTH));
    if row.depth > MAX_INDENTED_DEPTH {
        name += &format!("[{}] ", row.depth);
    }
    if row.kind == Kind::Kernel { name + &brief_kernel_name(&row.name) } else { name + &row.name }
}

fn metric_heading(metric: Metric, kind: Kind, rows: &[&Row]) -> &'static str {
    match (metric, kind) {
        (Metric::Calls, Kind::Counter) => "samples",
        (Metric::Total, Kind::Task) => "wall",
        (Metric::Total, Kind::Range | Kind::Api) if are_on_host_and_launch(rows) => "host",
        _ => metric.word(),
    }
}

/// Whether all the rows ran on the host, and some of them launched device work.
fn are_on_host_and_launch(rows: &[&Row]) -> bool {
    let mut launches = false;
    for row in rows {
        if row.kind.is_device() {
            return false;
        }
        launches |= row.totals.device_ns > 0;
    }
    launches
}

pub(super) fn imbalance_table(rows: &[Imbalance], grouping: &Grouping) -> Table {
    let mut table = Table::default();
    let filled = |mut column: TextColumn, cell: &dyn Fn(&Imbalance) -> String| {
        for row in rows {
            column.push(&cell(row));
        }
        column
    };
    table.add(filled(TextColumn::left(&format!("imbalance by {}", grouping.noun)), &|row| {
        String::from(&*row.name)
    }));
    table.add_if_varied(filled(TextColumn::left("domain"), &|row| String::from(&*row.domain)));
    table.add_if_varied(filled(TextColumn::left("kind"), &|row| row.kind.as_str().into()));
    table.add(filled(TextColumn::right("least"), &|row| units::duration(row.least_ns as f64)));
    table.add(filled(TextColumn::right("mean"), &|row| units::duration(row.mean_ns)));
    table.add(filled(TextColumn::right("most"), &|row| units::duration(row.most_ns as f64)));
    table.add(filled(TextColumn::right("most/mean"), &|row| {
        format!("{:.2}", row.most_ns as f64 / row.mean_ns)
    }));
    table.add(filled(TextColumn::left("slowest"), &|row| grouping.titles[row.slowest as usize].clone()));
    let mut sites = Vec::with_capacity(rows.len());
    for row in rows {
        sites.push(NameAndSite { name: &row.name, site: row.site.as_deref() });
    }
    table.add(site_column(&sites));
    table
}

/// What a line of a list is called, and where its annotation stands.
pub struct NameAndSite<'a> {
    pub name: &'a str,
    pub site: Option<&'a Site>,
}

/// For each line, its site if that is needed to tell it from another line of the same name.
pub fn ambiguous_sites<'a>(lines: &[NameAndSite<'a>]) -> Vec<Option<&'a Site>> {
    let mut sites = vec![None; lines.len()];
    if lines.iter().all(|line| line.site.is_none()) {
        return sites;
    }
    for_each_equal(lines.len(), &|a, b| lines[a].name.cmp(lines[b].name), &mut |namesakes| {
        let mut is_ambiguous = false;
        for &index in namesakes {
            is_ambiguous |= lines[index].site != lines[namesakes[0]].site;
        }
        if is_ambiguous {
            for &index in namesakes {
                sites[index] = lines[index].site;
            }
        }
    });
    sites
}

/// The `where` column, which has the [`ambiguous_sites`].
pub fn site_column(lines: &[NameAndSite<'_>]) -> TextColumn {
    let mut column = TextColumn::left("where");
    for site in &ambiguous_sites(lines) {
        match site {
            Some(site) => column.push(&site.to_string()),
            None => column.push(""),
        }
    }
    column
}
