//! The account as a value, which is also its part of the JSON report.

use anyhow::Result;
use rangemark_trace::Trace;
use rangemark_trace::chunks::ExportInput;
use serde::Serialize;

use super::blocking::BlockingCall;
use super::collectives::RankArrivals;
use super::idle::{self, IdleInRange};
use super::short::ShortKernel;
use super::survey;
use super::sweep::{COMMUNICATION, COMPUTE, COPY};
use crate::scope::Scope;

/// Where each device's time went, and what held the host up.
#[derive(Serialize)]
pub struct GpuAccount {
    #[serde(rename = "gpu")]
    pub(super) devices: Vec<DeviceAccount>,
    pub(super) blocking_calls: Vec<BlockingCall>,
    pub(super) collectives: Vec<RankArrivals>,
    /// What makes the account less than the truth.
    #[serde(rename = "gpu_notes")]
    pub(super) caveats: Vec<String>,
    /// Those that any report of the trace has.
    #[serde(skip)]
    pub(super) notes: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct DeviceAccount {
    pub device: String,
    pub host: String,
    pub ranks: Vec<u32>,
    /// From the first start to the last end, and the sum of the next four.
    pub span_ns: u64,
    pub compute_ns: u64,
    pub communication_ns: u64,
    pub copy_ns: u64,
    pub idle_ns: u64,
    pub idle_in: Vec<IdleInRange>,
    pub long_gaps: Vec<LongGap>,
    pub kernels: u64,
    pub short_kernels: Vec<ShortKernel>,
}

#[derive(Serialize)]
pub(super) struct LongGap {
    /// From the start of the trace, as `--from` and `--to` count.
    pub at_ns: u64,
    pub ns: u64,
}

impl GpuAccount {
    /// Reads the trace twice. The progress is that of the first reading.
    pub fn read(input: ExportInput<'_>) -> Result<Self> {
        let survey = survey::read(input)?;
        let has_gaps = survey.sweeps.iter().any(|sweep| sweep.idle_ns() > 0);
        let mut idle_in = if has_gaps { idle::read(input, &survey.sweeps)? } else { Vec::new() }.into_iter();
        let start_ns = input.trace.start_ns();
        let mut devices = Vec::new();
        for ((device, sweep), short_kernels) in
            survey.devices.iter().zip(&survey.sweeps).zip(survey.short_kernels)
        {
            let long_gaps = sweep
                .long_gaps
                .iter()
                .map(|gap| LongGap { at_ns: gap.start.saturating_sub(start_ns), ns: gap.end - gap.start });
            devices.push(DeviceAccount {
                device: device.label.into(),
                host: device.host.into(),
                ranks: device.ranks.iter().copied().collect(),
                span_ns: sweep.span_ns(),
                compute_ns: sweep.exposed_ns(COMPUTE),
                communication_ns: sweep.exposed_ns(COMMUNICATION),
                copy_ns: sweep.exposed_ns(COPY),
                idle_ns: sweep.idle_ns(),
                idle_in: idle_in.next().unwrap_or_default(),
                long_gaps: long_gaps.collect(),
                kernels: sweep.kernels,
                short_kernels,
            });
        }
        devices.sort_by(|a, b| {
            (&a.ranks, &a.host, &a.device, a.span_ns).cmp(&(&b.ranks, &b.host, &b.device, b.span_ns))
        });

        let mut caveats = Vec::new();
        if !devices.is_empty() {
            caveats.extend(what_counts_as_idle(input, survey.findings.lost));
        }
        let collectives = survey.collectives.arrivals(input.trace, &mut caveats);
        let mut notes = Scope::of(input.trace, input.selection).notes();
        if input.selection.from_ns.is_some() || input.selection.to_ns.is_some() {
            notes.push(
                "a device's span and its parts are the exception: they stop at the window's edges".into(),
            );
        }
        notes.extend(survey.findings.notes);
        Ok(Self { devices, blocking_calls: survey.blocking_calls, collectives, caveats, notes })
    }

    /// Whether the trace can have any work on a device. This reads nothing.
    pub fn applies_to(trace: &Trace) -> bool {
        trace.names.iter().any(|name| name.source.is_gpu_runtime())
    }
}

/// Work that is not in the trace leaves the device looking idle.
fn what_counts_as_idle(input: ExportInput<'_>, lost: u64) -> Option<String> {
    let ExportInput { trace, selection, .. } = input;
    let mut causes = Vec::new();
    if trace.processes.iter().any(|process| process.was_paused) {
        causes.push("ran during a pause");
    }
    let is_selected = !selection.filter.is_empty() || selection.min_duration_ns > 0;
    if is_selected || trace.processes.iter().any(|process| process.was_filtered) {
        causes.push("was filtered out");
    }
    if lost > 0 {
        causes.push("was lost");
    }
    if causes.is_empty() {
        return None;
    }
    Some(format!(
        "between a device's first and last work, any that {} counts as idle time",
        causes.join(" or ")
    ))
}
