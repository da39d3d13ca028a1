//! The frames on a terminal, and the keys.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rangemark_analysis::live::LiveColumn;
use rangemark_trace::text::{Style, Table, printable};
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Constraint, Layout};
use ratatui::style::Stylize;
use ratatui::text::{Line, Text};
use ratatui::{DefaultTerminal, Frame};

use super::watch::Watch;

const REFRESH_PERIOD: Duration = Duration::from_secs(1);
/// The names keep this many lines, heading included, however long the other tables are.
const MIN_NAME_LINES: usize = 8;

struct Screen {
    watch: Watch,
    /// The job is still read, but what is shown stays.
    frozen: Option<rangemark_analysis::live::Frame>,
    /// The filter, while it is being typed.
    typed: Option<String>,
    /// How many names are above the first that is shown.
    scrolled: usize,
    /// Why the last key failed.
    error: Option<String>,
}

pub fn run(watch: Watch) -> Result<()> {
    let mut terminal = ratatui::try_init().context("cannot use the terminal; --once needs none")?;
    let result = Screen { watch, frozen: None, typed: None, scrolled: 0, error: None }.run(&mut terminal);
    ratatui::restore();
    result
}

impl Screen {
    fn run(mut self, terminal: &mut DefaultTerminal) -> Result<()> {
        let mut due = Instant::now() + REFRESH_PERIOD;
        loop {
            terminal.draw(|screen| self.draw(screen))?;
            if !event::poll(due.saturating_duration_since(Instant::now()))? {
                due = Instant::now() + REFRESH_PERIOD;
                self.watch.refresh()?;
            } else if let Event::Key(key) = event::read()? {
                let is_interrupt = key.code == KeyCode::Char('c') && key.modifiers == KeyModifiers::CONTROL;
                if is_interrupt || (key.code == KeyCode::Char('q') && self.typed.is_none()) {
                    return Ok(());
                }
                self.press(key);
            }
        }
    }

    fn press(&mut self, key: KeyEvent) {
        self.error = None;
        match (&mut self.typed, key.code) {
            (Some(typed), KeyCode::Char(letter)) => typed.push(letter),
            (Some(typed), KeyCode::Backspace) => _ = typed.pop(),
            (Some(typed), KeyCode::Enter) => {
                let filter = as_filter(typed);
                self.set_filter(filter);
            }
            (_, KeyCode::Esc) => self.set_filter(String::new()),
            (None, KeyCode::Char('/')) => self.typed = Some(String::new()),
            (None, KeyCode::Char('s')) => {
                let sort = &mut self.watch.options.sort;
                *sort = LiveColumn::ALL[(*sort as usize + 1) % LiveColumn::ALL.len()];
                self.frozen = None;
            }
            (None, KeyCode::Char(' ')) => self.frozen = self.frozen.is_none().then(|| self.watch.frame()),
            (None, KeyCode::Char('p')) => {
                self.error = self.watch.toggle_recording().err().map(|error| format!("{error:#}"))
            }
            (None, KeyCode::Down) => self.scrolled += 1,
            (None, KeyCode::Up) => self.scrolled = self.scrolled.saturating_sub(1),
            _ => {}
        }
    }

    fn set_filter(&mut self, filter: String) {
        self.watch.options.filter = filter;
        (self.typed, self.frozen, self.scrolled) = (None, None, 0);
    }

    fn draw(&mut self, screen: &mut Frame<'_>) {
        let [body, footer] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(screen.area());
        let fresh = self.frozen.is_none().then(|| self.watch.frame());
        let Some(frame) = self.frozen.as_ref().or(fresh.as_ref()) else { return };
        let rendered = |table: &Table| -> Vec<String> {
            table
                .render(Style { width: body.width.into(), colour: false })
                .lines()
                .map(String::from)
                .collect()
        };
        let mut names = frame.names.as_ref().map(rendered).unwrap_or_default();
        let others: Vec<_> = frame.others.iter().map(rendered).collect();

        // Each table has a blank line above it. The other tables share what the first names leave.
        let mut room = usize::from(body.height).saturating_sub(frame.header.len() + 1 + others.len());
        let share = room.saturating_sub(names.len().min(MIN_NAME_LINES)) / others.len().max(1);
        room -= others.iter().map(|lines| lines.len().min(share)).sum::<usize>();
        self.scrolled = self.scrolled.min(names.len().saturating_sub(room.max(2)));
        if self.scrolled > 0 {
            names.drain(1..=self.scrolled);
        }
        let mut text = Text::from_iter(frame.header.iter().map(String::as_str));
        for (lines, most) in [(&names, room)].into_iter().chain(others.iter().map(|lines| (lines, share))) {
            text.push_line("");
            text.extend(fitted(lines, most));
        }
        screen.render_widget(text, body);
        screen.render_widget(Line::from(printable(&self.footer())).reversed(), footer);
    }

    fn footer(&self) -> String {
        if let Some(typed) = &self.typed {
            return format!("filter: {typed}_");
        }
        let options = &self.watch.options;
        let filter = if options.filter.is_empty() {
            "/ filter".into()
        } else {
            format!("/ filter: {}", options.filter)
        };
        let freeze = if self.frozen.is_some() { "space unfreeze (FROZEN)" } else { "space freeze" };
        let keys = format!(
            "q quit  s sort: {}  {filter}  {freeze}  p pause or resume recording",
            options.sort.word()
        );
        self.error.clone().unwrap_or(keys)
    }
}

/// A plain word is looked for anywhere in a name.
fn as_filter(typed: &str) -> String {
    let is_plain = !typed.is_empty() && !typed.contains(['*', '?', ',']) && !typed.starts_with('-');
    if is_plain { format!("*{typed}*") } else { typed.into() }
}

/// At most `most` lines of a table. If it has more, the last says how many.
fn fitted(lines: &[String], most: usize) -> Vec<Line<'_>> {
    let shown = if lines.len() <= most || most < 3 { lines.len().min(most) } else { most - 1 };
    let mut fitted: Vec<_> = lines[..shown].iter().map(|line| Line::from(line.as_str())).collect();
    if let Some(heading) = fitted.first_mut() {
        *heading = heading.clone().bold();
    }
    if shown < lines.len().min(most) {
        fitted.push(Line::from(format!("and {} more", lines.len() - shown)).dim());
    }
    fitted
}
