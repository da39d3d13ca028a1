//! The account as tables, and as the few sentences that lead a summary.

use std::cmp::Reverse;
use std::io::{self, Write};

use rangemark_trace::text::units::{self, time};
use rangemark_trace::text::{self, Highlight, Style, Table, brief_kernel_name, printable, shorten};

use super::account::{DeviceAccount, GpuAccount};
use super::idle::{IdleInRange, QUEUED};
use super::names::NO_RANGE;
use super::sweep::LONG_GAP_NS;

/// A summary leaves out what is less than this share of the whole.
const NOTABLE: f64 = 0.1;
/// With more devices, a summary has only the idlest.
const MAX_DEVICES_IN_SUMMARY: usize = 2;
const MAX_NAME_IN_SENTENCE: usize = 48;

impl GpuAccount {
    /// Writes the tables, with at most `top` rows in each but the first.
    pub fn write_text(&self, top: usize, style: Style, out: &mut dyn Write) -> io::Result<()> {
        if self.devices.is_empty() {
            writeln!(out, "The trace has no kernels or copies; `rangemark record --gpu` records them.")?;
            return out.write_all(text::notes(&self.notes, style).as_bytes());
        }
        self.device_table().write(style, out)?;
        let mut page = Page { top, style, out };
        for device in self.idlest_first().into_iter().take(top) {
            if self.devices.len() > 1 {
                writeln!(page.out, "\n{}", style.paint(Highlight::Green, &printable(&self.title(device))))?;
            }
            page.write_device(device)?;
        }
        if self.devices.len() > top {
            writeln!(
                page.out,
                "\nand {}",
                units::counted((self.devices.len() - top) as u64, "less idle device")
            )?;
        }
        page.write_table(&self.blocking_calls, |rows, table| {
            table
                .text("host blocked in", rows.iter().map(|row| row.range.clone()))
                .text("by", rows.iter().map(|row| row.call.clone()))
                .figures("calls", rows.iter().map(|row| units::count(row.calls)))
                .figures("total", rows.iter().map(|row| time(row.ns)));
        })?;
        page.write_table(&self.collectives, |rows, table| {
            table
                .text("last at collectives", rows.iter().map(|row| format!("rank {}", row.rank)))
                .figures("times", rows.iter().map(|row| units::count(row.last)))
                .figures("of", rows.iter().map(|row| units::count(row.collectives)))
                .figures("others waited", rows.iter().map(|row| time(row.caused_wait_ns)))
                .figures("it waited", rows.iter().map(|row| time(row.waited_ns)));
        })?;
        let notes = [&self.caveats[..], &self.notes].concat();
        if !notes.is_empty() {
            write!(out, "\n{}", text::notes(&notes, style))?;
        }
        Ok(())
    }

    fn device_table(&self) -> Table {
        let part = |ns: fn(&DeviceAccount) -> u64| {
            self.devices.iter().map(move |device| match ns(device) {
                0 => String::new(),
                ns => format!("{} {:>4}", time(ns), percent(ns, device.span_ns)),
            })
        };
        let mut table = Table::default();
        table
            .text("device", self.devices.iter().map(|device| self.title(device)))
            .figures("span", self.devices.iter().map(|device| time(device.span_ns)))
            .figures("compute", part(|device| device.compute_ns))
            .figures("exposed communication", part(|device| device.communication_ns))
            .figures("exposed copies", part(|device| device.copy_ns))
            .figures("idle", part(|device| device.idle_ns));
        table
    }

    /// The label, and what else it takes to tell the device from the others.
    fn title(&self, device: &DeviceAccount) -> String {
        let mut parts = Vec::new();
        if self.devices.len() > 1 && !device.ranks.is_empty() {
            let ranks = Vec::from_iter(device.ranks.iter().map(u32::to_string));
            let noun = if ranks.len() == 1 { "rank" } else { "ranks" };
            parts.push(format!("{noun} {}", units::list(&Vec::from_iter(ranks.iter().map(String::as_str)))));
        }
        if self.devices.iter().any(|other| other.host != device.host) {
            parts.push(format!("on {}", device.host));
        }
        if parts.is_empty() {
            device.device.clone()
        } else {
            format!("{} ({})", device.device, parts.join(" "))
        }
    }

    fn idlest_first(&self) -> Vec<&DeviceAccount> {
        let mut devices = Vec::from_iter(&self.devices);
        devices.sort_by(|a, b| share(b.idle_ns, b.span_ns).total_cmp(&share(a.idle_ns, a.span_ns)));
        devices
    }

    /// What matters most, a sentence to a line. It is empty if no device did any work.
    pub(crate) fn headline(&self, style: Style) -> String {
        let mut lines = Vec::new();
        let devices = self.idlest_first();
        let Some(&idlest) = devices.first() else { return String::new() };
        if devices.len() > MAX_DEVICES_IN_SUMMARY {
            let [least, most] =
                [devices[devices.len() - 1], idlest].map(|one| percent(one.idle_ns, one.span_ns));
            lines.push(format!(
                "The {} devices were idle between {least} and {most} of the time.",
                devices.len()
            ));
            lines.push(self.idle_sentence(idlest));
        } else {
            lines.extend(devices.iter().map(|device| self.idle_sentence(device)));
        }
        if share(idlest.idle_ns, idlest.span_ns) >= NOTABLE {
            lines.extend(advice_on_idle_time(idlest));
        }
        lines.extend(self.exposed_sentence("Communication", |device| device.communication_ns));
        lines.extend(self.exposed_sentence("Copies", |device| device.copy_ns));
        let short: u64 = idlest.short_kernels.iter().map(|row| row.launches).sum();
        if share(short, idlest.kernels) >= NOTABLE && share(idlest.idle_ns, idlest.span_ns) >= NOTABLE {
            let kernels = units::counted(idlest.kernels, "kernel");
            lines.push(format!(
                "{} of {kernels} ran for less time than their launch took.",
                percent(short, idlest.kernels)
            ));
        }
        match self.collectives.first() {
            Some(row) if share(row.caused_wait_ns, idlest.span_ns) >= NOTABLE => lines.push(format!(
                "Rank {} came last to {} of {}, and others waited {} for it.",
                row.rank,
                units::count(row.last),
                units::counted(row.collectives, "collective"),
                time(row.caused_wait_ns)
            )),
            _ => {}
        }
        let mut text = String::new();
        for line in &lines {
            text += &(printable(line) + "\n");
        }
        text + &text::notes(&self.caveats, style) + "`rangemark report --gpu` has the whole account.\n\n"
    }

    /// It is about the device on which this takes the largest share.
    fn exposed_sentence(&self, what: &str, ns: fn(&DeviceAccount) -> u64) -> Option<String> {
        let share_of = |device: &DeviceAccount| share(ns(device), device.span_ns);
        let most = self.devices.iter().max_by(|a, b| share_of(a).total_cmp(&share_of(b)))?;
        if share_of(most) < NOTABLE {
            return None;
        }
        let whose = if self.devices.len() > 1 { format!(" on {}", self.title(most)) } else { String::new() };
        Some(format!("{what} took {}{whose}, with no compute beside.", percent(ns(most), most.span_ns)))
    }

    fn idle_sentence(&self, device: &DeviceAccount) -> String {
        let idle = percent(device.idle_ns, device.span_ns);
        let start = format!("{} was idle {idle} of {}", self.title(device), time(device.span_ns));
        if share(device.idle_ns, device.span_ns) < NOTABLE {
            return start + ".";
        }
        let mut causes = Vec::new();
        for row in device.idle_in.iter().take(3) {
            if share(row.ns, device.idle_ns) > 0.5 {
                return format!("{start}, most of it {}.", during(row));
            }
            if causes.is_empty() || share(row.ns, device.idle_ns) >= NOTABLE {
                let of_that = if causes.is_empty() { " of that" } else { "" };
                causes.push(format!("{}{of_that} {}", percent(row.ns, device.idle_ns), during(row)));
            }
        }
        format!("{start}: {}.", causes.join(", "))
    }
}

/// For a program with no ranges, or a short run that is mostly start-up.
fn advice_on_idle_time(device: &DeviceAccount) -> Vec<String> {
    let mut lines = Vec::new();
    let long_ns = device.long_gaps.iter().map(|gap| gap.ns).sum();
    if let (Some(last), true) = (device.long_gaps.last(), share(long_ns, device.idle_ns) >= NOTABLE) {
        lines.push(format!(
            "{} of the idle time was in {} of {} or more, up to {} into the trace. If that is start-up, `--from` skips it.",
            percent(long_ns, device.idle_ns),
            units::counted(device.long_gaps.len() as u64, "gap"),
            time(LONG_GAP_NS),
            time(last.at_ns + last.ns),
        ));
    }
    if device.idle_in.iter().any(|row| row.name == NO_RANGE && share(row.ns, device.idle_ns) > 0.5) {
        lines.push("Ranges around the steps, such as NVTX's, would show what the host was doing.".into());
    }
    lines
}

fn during(row: &IdleInRange) -> String {
    match row.name.as_str() {
        NO_RANGE => "outside any range".into(),
        QUEUED => "between work that was queued".into(),
        name => format!("during `{}`", shorten(name, MAX_NAME_IN_SENTENCE)),
    }
}

struct Page<'a> {
    top: usize,
    style: Style,
    out: &'a mut dyn Write,
}

impl Page<'_> {
    fn write_device(&mut self, device: &DeviceAccount) -> io::Result<()> {
        self.write_table(&device.idle_in, |rows, table| {
            let nested =
                |row: &IdleInRange| if row.total_ns > row.ns { time(row.total_ns) } else { String::new() };
            table
                .text("idle during", rows.iter().map(|row| row.name.clone()))
                .figures("idle", rows.iter().map(|row| time(row.ns)))
                .figures("share", rows.iter().map(|row| percent(row.ns, device.idle_ns)))
                .figures("with inner ranges", rows.iter().map(nested));
        })?;
        let mut gaps = Vec::from_iter(&device.long_gaps);
        gaps.sort_by_key(|gap| Reverse(gap.ns));
        self.write_table(&gaps, |rows, table| {
            table
                .figures("longest gaps", rows.iter().map(|gap| time(gap.ns)))
                .figures("from", rows.iter().map(|gap| time(gap.at_ns)))
                .figures("to", rows.iter().map(|gap| time(gap.at_ns + gap.ns)));
        })?;
        let short: u64 = device.short_kernels.iter().map(|row| row.launches).sum();
        let heading =
            format!("shorter than their launch: {} of {}", units::count(short), units::count(device.kernels));
        self.write_table(&device.short_kernels, |rows, table| {
            table
                .text(&heading, rows.iter().map(|row| brief_kernel_name(&row.name)))
                .figures("launches", rows.iter().map(|row| units::count(row.launches)))
                .figures("in the call", rows.iter().map(|row| time(row.launch_ns)))
                .figures("on the device", rows.iter().map(|row| time(row.kernel_ns)));
        })
    }

    /// Writes a blank line and the first rows, unless there are none.
    fn write_table<T>(&mut self, rows: &[T], fill: impl FnOnce(&[T], &mut Table)) -> io::Result<()> {
        let (shown, rest) = rows.split_at(rows.len().min(self.top));
        if shown.is_empty() {
            return Ok(());
        }
        let mut table = Table::default();
        fill(shown, &mut table);
        writeln!(self.out)?;
        table.write(self.style, self.out)?;
        if !rest.is_empty() {
            writeln!(self.out, "and {} more", units::count(rest.len() as u64))?;
        }
        Ok(())
    }
}

fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * share(part, whole))
}
