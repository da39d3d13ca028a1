//! `rangemark report`.

mod data;
mod html;
mod slowest;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use rangemark_trace::stats::{By, Metric, Options};
use rangemark_trace::text::{self, Style};

use crate::input::{Folding, Input, say_notes};
use crate::output::{self, Existing, json};
use crate::{bad_usage, values};

/// Show where the time went
#[derive(clap::Args)]
pub struct Args {
    /// A row for each call path, not each name
    #[arg(long)]
    tree: bool,
    /// Separate rows for each rank, process or thread, and the imbalance between them
    #[arg(long, value_parser = by_parser())]
    by: Option<By>,
    /// List the slowest calls of this name or glob, with their arguments and children
    #[arg(long, value_name = "NAME", conflicts_with_all = ["tree", "by", "sort", "group"])]
    slowest: Option<String>,
    #[command(flatten)]
    folding: Folding,
    /// The column to sort by
    #[arg(long, value_name = "COLUMN", default_value = "total", value_parser = values::metric(&["name"]))]
    sort: Sort,
    /// Show only the first N rows of each table, or below each row of a tree [default: all; 10 for --slowest;
    /// 20,000 in all for html]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// How to write it [default: by the extension of -o, or else text]
    #[arg(long)]
    format: Option<Format>,
    /// The file to write or replace
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    #[command(flatten)]
    input: Input,
}

/// `None` is by name. The alias keeps clap from reading it as an absent option.
type Sort = Option<Metric>;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
    Html,
}

fn by_parser() -> impl TypedValueParser<Value = By> {
    const ALL: [By; 3] = [By::Rank, By::Process, By::Thread];
    PossibleValuesParser::new(ALL.map(By::noun))
        .map(|word| ALL.into_iter().find(|by| by.noun() == word).unwrap_or(By::Rank))
}

pub fn run(args: Args) -> Result<ExitCode> {
    let by_extension = || clap::ValueEnum::from_str(args.output.extension()?.to_str()?, true).ok();
    let format = args.format.or_else(by_extension).unwrap_or(Format::Text);
    let is_styled = format == Format::Text && args.output == Path::new("-");
    let style = if is_styled { Style::stdout() } else { Style::plain() };
    if args.slowest.is_some() && matches!(format, Format::Csv | Format::Html) {
        bad_usage("--slowest writes text or json");
    }
    let opened =
        if args.slowest.is_some() { args.input.open()? } else { args.input.open_folded(&args.folding)? };
    // Reading comes first, so that its errors are not blamed on the output.
    let write = |fill: &dyn Fn(&mut dyn Write) -> io::Result<()>| {
        if is_styled {
            output::print_styled(fill)?;
        } else {
            output::write(&args.output, Existing::Replace, |out| Ok(fill(out)?))?;
        }
        anyhow::Ok(ExitCode::SUCCESS)
    };
    if let Some(name) = &args.slowest {
        let slowest = slowest::find(&opened, name, args.top.unwrap_or(10))?;
        return write(&|out| match format {
            Format::Json => json::write_pretty(&slowest, out),
            _ => out.write_all(slowest.render(style).as_bytes()),
        });
    }
    let options =
        Options { tree: args.tree && format != Format::Html, by: args.by, groups: args.folding.group };
    let mut report = opened.report(&options)?;
    report.arrange(args.sort, args.top);
    match format {
        Format::Text => write(&|out| text::write(&report, style, out)),
        Format::Json => write(&|out| data::write_json(&report, out)),
        Format::Csv => {
            write(&|out| data::write_csv(&report, out)).inspect(|_| say_notes(&report.all_notes()))
        }
        Format::Html => {
            if args.top.is_none() {
                html::shorten_tables(&mut report);
            }
            let flame = html::Flame::new(opened.report(&Options { tree: true, by: None, ..options })?);
            write(&|out| html::write(&report, &flame, out))
        }
    }
}
