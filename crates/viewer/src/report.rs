//! The HTML report: one page that needs nothing else, with its data as JSON.

use std::io::{self, Write};
use std::sync::atomic::AtomicU64;

use anyhow::Result;
use rangemark_analysis::report::ReportOptions;
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::stats::Metric;
use rangemark_trace::text::units;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::assets;
use crate::index::{Outline, Tile, TimelineIndex};
use crate::input::{Input, afresh};
use crate::summary::{Summary, SummaryOptions, for_script};

/// The timeline takes what the summary and the scripts leave of this.
const PAGE_BYTES: usize = 10_000_000;
const SCRIPT_AND_STYLE_BYTES: usize = 200_000;
/// Only `--top` can make the tables so large that less would be left.
const MIN_TIMELINE_BYTES: usize = 2_000_000;
const USUAL_BOX_BYTES: usize = 50;

/// The data of the page.
pub struct HtmlReport {
    title: Box<RawValue>,
    summary: Box<RawValue>,
    timeline: Box<RawValue>,
}

/// As `Outline` in `web/types.d.ts`.
#[derive(Serialize)]
struct PageTimeline {
    layout: Value,
    tile: Tile,
    limits: Vec<String>,
}

impl HtmlReport {
    /// `sort` and `top` arrange the tables. The progress starts again with each of several readings.
    pub fn read(
        input: &Input,
        report: ReportOptions,
        sort: Option<Metric>,
        top: Option<usize>,
        progress: &AtomicU64,
    ) -> Result<Self> {
        let options = SummaryOptions {
            report: ReportOptions { tree: false, ..report },
            sort,
            top,
            with_children: true,
        };
        let summary = for_script(&Summary::read(input.events(progress), input.samples.as_ref(), &options)?);
        let budget =
            PAGE_BYTES.saturating_sub(summary.get().len() + SCRIPT_AND_STYLE_BYTES).max(MIN_TIMELINE_BYTES);
        Ok(Self {
            title: for_script(&input.title),
            summary,
            timeline: timeline(afresh(input.events(progress)), budget)?,
        })
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let (head, tail) =
            assets::REPORT_PAGE.split_once("{data}").expect("the page has a place for the data");
        let Self { title, summary, timeline } = self;
        write!(out, "{}", head.replacen("{style}", &assets::style(), 1))?;
        write!(out, "{{\"title\":{title},\"summary\":{summary},\"timeline\":{timeline}}}")?;
        write!(out, "{}", tail.replacen("{script}", &assets::report_script(), 1))
    }
}

/// The finest timeline that fits. Names take room too, so it may need several tries.
fn timeline(input: ExportInput<'_>, budget: usize) -> Result<Box<RawValue>> {
    let ExportInput { trace, selection, .. } = input;
    let index = TimelineIndex::build(input)?;
    let mut boxes = (budget / USUAL_BOX_BYTES) as u64;
    loop {
        let Outline { kept, tile, lanes_left_out, is_exact } = index.outline(trace, boxes)?;
        let mut limits = Vec::new();
        if !is_exact {
            limits.push(
                "this timeline sums up events that lie close together; `rangemark view` shows each".into(),
            );
        }
        if lanes_left_out > 0 {
            let lanes = units::counted(lanes_left_out as u64, "lane");
            limits.push(format!("this timeline has no room for {lanes}; `rangemark view` has all"));
        }
        let timeline =
            for_script(&PageTimeline { layout: index.layout(trace, selection, Some(&kept)), tile, limits });
        if timeline.get().len() <= budget || boxes == 0 {
            return Ok(timeline);
        }
        boxes = (boxes as f64 * 0.9 * budget as f64 / timeline.get().len() as f64) as u64;
    }
}
