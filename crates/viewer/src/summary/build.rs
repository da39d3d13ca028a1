//! Reading a summary.

use anyhow::Result;
use rangemark_analysis::gpu::GpuAccount;
use rangemark_analysis::profile::{Profile, Samples};
use rangemark_analysis::report::{Report, ReportOptions};
use rangemark_analysis::slowest;
use rangemark_trace::Selection;
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::stats::Metric;
use rangemark_trace::text::{brief_kernel_name, units};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::flame::FlameGraph;
use super::limit::LeftOut;
use super::rows::{call_fields, column, for_script, imbalance_fields, row_fields};
use crate::input::{PageClock, afresh, process_keys};

const TABLE_BYTES: usize = 4_000_000;
const IMBALANCE_BYTES: usize = 300_000;
const GPU_BYTES: usize = 300_000;
/// No more rows than this can fit.
const MAX_ROWS: usize = 20_000;
const SLOWEST_CALLS: usize = 5;
const GPU_LIST_LENGTH: usize = 12;

#[derive(Default)]
pub struct SummaryOptions {
    pub report: ReportOptions,
    /// As for [`Report::arrange`]. With `top`, the tables have no other limit.
    pub sort: Option<Metric>,
    pub top: Option<usize>,
    /// Whether the slowest calls tell what was inside them, which takes one more reading.
    pub with_children: bool,
}

/// As `Summary` in `web/types.d.ts`.
#[derive(Serialize)]
pub struct Summary {
    /// Those of any report on the selection.
    pub notes: Vec<String>,
    /// What this one leaves out for its size.
    pub limits: Vec<String>,
    metrics: Vec<Value>,
    rows: Vec<Box<RawValue>>,
    tree: Vec<Box<RawValue>>,
    imbalance: Vec<Box<RawValue>>,
    gpu: Option<Value>,
}

impl Summary {
    /// It takes several readings, and the progress starts again with each.
    pub fn read(input: ExportInput<'_>, samples: Option<&Samples>, options: &SummaryOptions) -> Result<Self> {
        let mut summary = Self {
            notes: Vec::new(),
            limits: Vec::new(),
            metrics: Metric::columns().into_iter().map(column).collect(),
            rows: Vec::new(),
            tree: Vec::new(),
            imbalance: Vec::new(),
            gpu: None,
        };
        summary.add_tables(input, options)?;
        summary.notes.extend(samples.iter().flat_map(|samples| samples.notes.clone()));

        let tree =
            ReportOptions { tree: true, globs: options.report.globs.clone(), ..ReportOptions::default() };
        let profile = samples.map(|samples| Profile::read(afresh(input), samples)).transpose()?;
        let flame = FlameGraph::new(&Report::read(afresh(input), &tree)?, profile.as_ref(), input.trace);
        summary.tree = flame.boxes;
        summary.limits.extend(flame.notes);

        if GpuAccount::applies_to(input.trace) {
            // The account stops at a window's edges by itself, and must know when the work was submitted.
            let selection = &Selection { is_clipped: false, ..input.selection.clone() };
            summary.add_gpu(serde_json::to_value(GpuAccount::read(ExportInput {
                selection,
                ..afresh(input)
            })?)?);
        }
        Ok(summary)
    }

    fn add_tables(&mut self, input: ExportInput<'_>, options: &SummaryOptions) -> Result<()> {
        let mut report = Report::read(input, &options.report)?;
        report.arrange(options.sort, options.top);
        let (max_rows, max_bytes) =
            if options.top.is_some() { (usize::MAX, usize::MAX) } else { (MAX_ROWS, TABLE_BYTES) };
        let mut left_out = LeftOut::default();
        let mut is_kept = left_out.cut(&report.statistics.rows, |_| 1, max_rows).into_iter();
        report.statistics.rows.retain(|_| is_kept.next() == Some(true));

        let slowest = slowest::of_rows(afresh(input), &report, SLOWEST_CALLS, options.with_children)?;
        let (clock, keys) = (PageClock::of(input.trace), process_keys(input.trace));
        for (row, calls) in report.statistics.rows.iter().zip(slowest) {
            let mut fields = row_fields(&report, row);
            let calls = calls.iter().map(|call| call_fields(call, input.trace, clock, &keys));
            fields.insert("slowest".into(), calls.collect());
            self.rows.push(for_script(&fields));
        }
        let cost = |index: usize| self.rows[index].get().len() + 1;
        let mut is_kept = left_out.cut(&report.statistics.rows, cost, max_bytes).into_iter();
        self.rows.retain(|_| is_kept.next() == Some(true));
        self.limits.extend(left_out.note());

        let mut bytes = 0;
        for (index, imbalance) in report.statistics.imbalance.iter().enumerate() {
            let row = for_script(&imbalance_fields(&report, imbalance));
            bytes += row.get().len() + 1;
            if bytes > IMBALANCE_BYTES && options.top.is_none() {
                let rows = units::counted((report.statistics.imbalance.len() - index) as u64, "row");
                self.limits.push(format!("the imbalance leaves out its last {rows}"));
                break;
            }
            self.imbalance.push(row);
        }
        self.notes = report.notes();
        Ok(())
    }

    /// Shortens the lists within each device, and if need be that of the devices.
    fn add_gpu(&mut self, mut account: Value) {
        let Value::Array(mut devices) = account["gpu"].take() else { return };
        let all = devices.len();
        let mut is_shortened = false;
        for object in devices.iter_mut().chain([&mut account]).filter_map(Value::as_object_mut) {
            for list in object.values_mut().filter_map(Value::as_array_mut) {
                is_shortened |= list.len() > GPU_LIST_LENGTH;
                list.truncate(GPU_LIST_LENGTH);
            }
        }
        if let (true, Some(notes)) = (is_shortened, account["gpu_notes"].as_array_mut()) {
            notes.push(
                format!(
                    "each list has its first {GPU_LIST_LENGTH}; `rangemark report --gpu --top N` has more"
                )
                .into(),
            );
        }
        for kernel in devices.iter_mut().filter_map(|device| device["short_kernels"].as_array_mut()).flatten()
        {
            kernel["name"] = brief_kernel_name(kernel["name"].as_str().unwrap_or_default()).into();
        }
        let mut bytes = 0;
        devices.retain(|device| {
            bytes += for_script(device).get().len();
            bytes <= GPU_BYTES
        });
        if devices.len() < all {
            self.limits.push(format!(
                "the GPU account has the first {} of {all} devices; `rangemark report --gpu` has all",
                devices.len()
            ));
        }
        if all > 0 {
            account["gpu"] = devices.into();
            self.gpu = Some(account);
        }
    }
}
