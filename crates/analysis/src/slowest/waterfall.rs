//! The pieces of a call as text: a table with a bar for each, and what decided the call's length.

use std::cmp::Reverse;

use rangemark_trace::text::units::{self, time};
use rangemark_trace::text::{Style, Table};

use super::call::{Piece, SlowCall};

const MAX_ROWS: usize = 24;
const MAX_INDENTED_DEPTH: usize = 12;
const BAR_WIDTH: u64 = 24;

/// Nothing if the call has no pieces. `all` are the calls that are listed with it.
pub(super) fn lines(call: &SlowCall, all: &[&SlowCall], width: usize) -> Vec<String> {
    if call.pieces.is_empty() {
        return Vec::new();
    }
    let rows = rows(&call.pieces);
    let cells = |cell: &dyn Fn(&Piece) -> String| -> Vec<_> { rows.iter().map(|row| cell(row.1)).collect() };
    let mut table = Table::default();
    table
        .text("  piece", rows.iter().map(|&(depth, piece)| title(depth, piece)))
        .figures("start", cells(&|piece| time(piece.ready_ns().saturating_sub(call.start_ns))))
        .figures("queued", cells(&|piece| piece.queued_ns.map(time).unwrap_or_default()))
        .figures("busy", cells(&|piece| time(piece.busy_ns)))
        .figures("waiting", cells(&|piece| time(piece.waiting_ns)))
        .figures("thread", cells(&|piece| piece.tid.map(|tid| tid.to_string()).unwrap_or_default()))
        .figures("", cells(&|piece| bar(piece, call)));
    let text = table.render(Style { width: width - 2, colour: false });
    let mut lines: Vec<_> = text.lines().map(|line| format!("  {line}")).collect();
    if let hidden @ 1.. = call.pieces.len() - rows.len() {
        lines.push(format!("    and {}", units::counted(hidden as u64, "shorter piece")));
    }
    lines.push(format!("  * decided its length, most of all {}", largest_step(&call.pieces, all)));
    if !call.held_up.is_empty() {
        let moments: Vec<_> = call.held_up.iter().filter_map(|&id| moment_of(id, all)).collect();
        let moments = units::list(&moments.iter().map(String::as_str).collect::<Vec<_>>());
        let count = units::inflected(call.held_up.len() as u64, "of the calls listed {was|were}");
        lines.push(format!("  {count} queued behind it: at {moments}"));
    }
    lines
}

/// The longest pieces, those of the chain first, each with its depth and with all that is above it.
fn rows(pieces: &[Piece]) -> Vec<(usize, &Piece)> {
    let mut by_weight: Vec<_> = (0..pieces.len()).collect();
    by_weight.sort_by_key(|&index| {
        let piece = &pieces[index];
        Reverse((piece.chain_ns.is_some(), piece.end_ns() - piece.ready_ns()))
    });
    let mut is_shown = vec![false; pieces.len()];
    let mut count = 0;
    for index in by_weight {
        let line = std::iter::successors(Some(index), |&above| pieces[above].parent);
        let new: Vec<_> = line.take_while(|&above| !is_shown[above]).take(MAX_ROWS + 1).collect();
        if count + new.len() <= MAX_ROWS {
            count += new.len();
            new.into_iter().for_each(|above| is_shown[above] = true);
        }
    }
    let depth = |piece: &Piece| std::iter::successors(piece.parent, |&above| pieces[above].parent).count();
    pieces
        .iter()
        .zip(is_shown)
        .filter(|(_, is_shown)| *is_shown)
        .map(|(piece, _)| (depth(piece), piece))
        .collect()
}

fn title(depth: usize, piece: &Piece) -> String {
    let mark = if piece.chain_ns.is_some() { '*' } else { ' ' };
    let unfinished = if piece.unfinished && piece.id.is_some() { " (unfinished)" } else { "" };
    format!("{mark} {}{}{unfinished}", "  ".repeat(depth.min(MAX_INDENTED_DEPTH)), piece.name)
}

/// The call's time from left to right, with dots for the queue. A piece that outlives the call ends in `>`.
fn bar(piece: &Piece, call: &SlowCall) -> String {
    let column = |ns: u64| {
        let part = ns.saturating_sub(call.start_ns) as f64 / call.duration_ns.max(1) as f64;
        ((part * BAR_WIDTH as f64) as u64).min(BAR_WIDTH - 1)
    };
    let cell = |at: u64| match at {
        _ if at < column(piece.ready_ns()) || at > column(piece.end_ns()) => ' ',
        _ if at < column(piece.start_ns) || piece.id.is_none() => '·',
        _ => '█',
    };
    let is_late = piece.end_ns() > call.start_ns + call.duration_ns + call.duration_ns / BAR_WIDTH;
    format!("|{}{}", String::from_iter((0..BAR_WIDTH).map(cell)), if is_late { '>' } else { '|' })
}

fn largest_step(pieces: &[Piece], all: &[&SlowCall]) -> String {
    let on_chain = || pieces.iter().filter(|piece| piece.chain_ns.is_some());
    let own = on_chain().max_by_key(|piece| piece.chain_ns).unwrap_or(&pieces[0]);
    let queued = on_chain().max_by_key(|piece| piece.queued_ns).unwrap_or(own);
    if own.chain_ns >= queued.queued_ns {
        return format!("{} in {} itself", time(own.chain_ns.unwrap_or(0)), own.name);
    }
    let mut text = format!("{} in the queue for {}", time(queued.queued_ns.unwrap_or(0)), queued.name);
    if let Some(blocker) = &queued.behind {
        text += &format!(", behind {}", blocker.name);
        text.extend(blocker.call.and_then(|id| moment_of(id, all)).map(|at| format!(" of the call at {at}")));
    }
    text
}

fn moment_of(id: u64, all: &[&SlowCall]) -> Option<String> {
    Some(all.iter().find(|call| call.id == id)?.moment())
}
