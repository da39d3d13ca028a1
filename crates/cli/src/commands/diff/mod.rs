//! `rangemark diff`.

mod baseline;
mod change;
mod folded;
mod namesakes;
mod noise;
mod side;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::TypedValueParser;
use rangemark_trace::stats::Metric;
use rangemark_trace::text::{self, Ink, Style, Table, printable, shorten, units};
use serde_json::{Value, json};

use crate::input::{Folding, Selection};
use crate::output::json::Streamed;
use crate::{bad_usage, output, say, values};
use change::{Change, Status};

/// Compare two runs name by name, or fail a build that got slower
#[derive(clap::Args)]
#[command(
    override_usage = "rangemark diff [OPTIONS] <OLD> <NEW>\n       rangemark diff [OPTIONS] --old <RUN>... --new <RUN>..."
)]
pub struct Args {
    /// The earlier run: a trace, or a saved `report --format json`
    #[arg(value_name = "OLD", required_unless_present = "old", conflicts_with_all = ["old", "new"])]
    one_old: Option<PathBuf>,
    /// The later run
    #[arg(value_name = "NEW", required_unless_present = "old")]
    one_new: Option<PathBuf>,
    /// Several earlier runs, to tell change from noise
    #[arg(long, value_name = "RUN", num_args = 1.., requires = "new")]
    old: Vec<PathBuf>,
    /// Several later runs
    #[arg(long, value_name = "RUN", num_args = 1.., requires = "old")]
    new: Vec<PathBuf>,
    /// What to compare
    #[arg(long, default_value = "total", value_parser = values::metric(&[]).map(|it| it.unwrap_or(Metric::Total)))]
    metric: Metric,
    /// Exit with 1 if any name rose by more than this, or if a run is incomplete
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    fail_over: Option<f64>,
    /// Ignore a change smaller than this: a duration such as 1ms, or a count for --metric calls
    #[arg(long, value_name = "AMOUNT")]
    floor: Option<String>,
    #[command(flatten)]
    folding: Folding,
    /// Show only the N largest changes; all are judged
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(serde::Serialize)]
struct Document<Rows> {
    metric: &'static str,
    failed: bool,
    rows: Rows,
    notes: Vec<String>,
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim().trim_end_matches('%').trim().parse().ok();
    percent
        .filter(|percent: &f64| percent.is_finite() && *percent >= 0.0)
        .ok_or("expected a percentage such as 10 or 2.5%")
}

pub fn run(args: Args) -> Result<ExitCode> {
    let floor = args.floor.as_deref().map_or(Ok(0), |text| match args.metric {
        Metric::Calls => text.trim().parse().map_err(|_| "expected a number of calls".into()),
        _ => values::duration(text),
    });
    let floor = floor.unwrap_or_else(|error| bad_usage(format_args!("--floor: {error}")));
    let reading = side::Reading { metric: args.metric, selection: &args.selection, folding: &args.folding };
    let (mut flaws, mut notes) = (Vec::new(), args.selection.scope().notes());
    let mut old = reading.side(&[args.one_old.as_slice(), &args.old].concat(), &mut flaws, &mut notes)?;
    let mut new = reading.side(&[args.one_new.as_slice(), &args.new].concat(), &mut flaws, &mut notes)?;
    let mut samples = Vec::from_iter(old.iter_mut().chain(&mut new));
    folded::align(&mut samples, &reading, &mut flaws, &mut notes);
    namesakes::pair(&mut samples, args.metric);

    let changes = change::compare(&old, &new, args.metric, floor as f64);
    if changes.iter().all(|change| change.old.zip(change.new).is_none_or(|both| both == (0.0, 0.0))) {
        flaws.push(format!("no name has a figure for `{}` on both sides", args.metric.word()));
    }
    let over: Vec<_> = changes.iter().filter(|change| change.is_over(args.fail_over)).collect();
    let failed = args.fail_over.is_some() && !(over.is_empty() && flaws.is_empty());
    let shown = &changes[..changes.len().min(args.top.unwrap_or(usize::MAX))];
    if shown.len() < changes.len() {
        notes.push(format!(
            "{} not shown",
            units::counted((changes.len() - shown.len()) as u64, "smaller change")
        ));
    }
    notes.extend_from_slice(&flaws);
    let printed = match args.format {
        Format::Text => output::print_styled(|out| {
            table(shown, &args).write(Style::stdout(), out)?;
            out.write_all(text::notes(&notes, Style::stdout()).as_bytes())
        }),
        Format::Json => {
            let rows = Streamed(shown.iter().map(|change| row(change, args.fail_over)));
            output::print_json(&Document { metric: args.metric.word(), failed, rows, notes })
        }
    };
    // The verdict stands even if nobody reads the table to its end.
    if failed {
        say(format_args!("failed: {}", printable(&reason(&over, &flaws, &args))));
        return Ok(ExitCode::FAILURE);
    }
    printed.map(|()| ExitCode::SUCCESS)
}

fn reason(over: &[&Change], flaws: &[String], args: &Args) -> String {
    let Some(first) = over.first() else { return flaws.join("; ") };
    let others = if over.len() > 1 {
        format!(" and {}", units::counted(over.len() as u64 - 1, "other"))
    } else {
        String::new()
    };
    let (name, limit) = (shorten(&first.key.name, 80), args.fail_over.unwrap_or_default());
    format!("{} of `{name}`{others} rose by more than {limit}%", args.metric.word())
}

fn row(change: &Change, limit: Option<f64>) -> Value {
    json!({
        "name": &*change.key.name,
        "domain": &*change.key.domain,
        "kind": &*change.key.kind,
        "module": change.key.site.as_ref().map(|site| &site.module),
        "old": change.old,
        "new": change.new,
        "change": change.difference(),
        "percent": change.percent(),
        "noise": change.margin,
        "status": change.status,
        "over_limit": change.is_over(limit),
    })
}

fn table(changes: &[Change], args: &Args) -> Table {
    let amount = |amount: f64| {
        if args.metric == Metric::Calls { units::value(amount) } else { units::duration(amount) }
    };
    let each = |cell: &dyn Fn(&Change) -> Option<String>| {
        Vec::from_iter(changes.iter().map(|it| cell(it).unwrap_or_default()))
    };
    let verdict = |change: &Change| match change.status {
        _ if change.is_over(args.fail_over) => Some("over the limit"),
        Status::New => Some("new"),
        Status::Vanished => Some("vanished"),
        Status::Noise => Some("noise"),
        Status::Same if change.difference() != 0.0 => Some("under the floor"),
        _ => None,
    };
    let ink = |change: &Change| match change.status {
        Status::Increased => Ink::Red,
        Status::Decreased => Ink::Green,
        Status::New | Status::Vanished => Ink::Yellow,
        Status::Same | Status::Noise => Ink::Faint,
    };
    let mut table = Table::default();
    table
        .text("name", each(&|it| Some(it.key.name.to_string())))
        .text("module", each(&|it| namesakes::place(it.key)))
        .distinction("domain", changes.iter().map(|it| &*it.key.domain))
        .distinction("kind", changes.iter().map(|it| &*it.key.kind))
        .figures(&format!("old {}", args.metric.word()), each(&|it| it.old.map(amount)))
        .figures(&format!("new {}", args.metric.word()), each(&|it| it.new.map(amount)))
        .figures(
            "change",
            each(&|it| {
                Some(format!("{}{}", if it.difference() > 0.0 { "+" } else { "" }, amount(it.difference())))
            }),
        )
        .figures("%", each(&|it| Some(format!("{:+.1}%", it.percent()?))))
        .figures("noise", each(&|it| Some(format!("±{}", amount(it.margin?)))))
        .text("", each(&|it| verdict(it).map(String::from)))
        .inks(changes.iter().map(|change| Some(ink(change))));
    table
}
