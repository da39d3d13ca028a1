//! Writing to stdout, a pipe or a device. Unlike `print!`, all of these return an error if that is closed.

use std::io::{self, BufWriter, IsTerminal, Write};

use anyhow::Result;

use super::terminal::Escaping;

pub fn print(text: &str) -> Result<()> {
    print_styled(|out| out.write_all(text.as_bytes()))
}

/// Has `fill` print text that may have colour, and in which it has made the trace's text printable.
pub fn print_styled(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    buffered(io::stdout(), |out| Ok(fill(out)?))
}

/// Has `fill` print a format for programs, which holds the trace's text exactly.
pub fn print_data(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    escaped_on_terminal(io::stdout(), |out| Ok(fill(out)?))
}

pub(super) fn escaped_on_terminal(
    out: impl Write + Send + IsTerminal,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<()> {
    if out.is_terminal() { buffered(Escaping::new(out), fill) } else { buffered(out, fill) }
}

pub(super) fn buffered(
    out: impl Write + Send,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    fill(&mut out)?;
    Ok(out.flush()?)
}
