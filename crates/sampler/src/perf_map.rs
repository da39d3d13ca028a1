//! `/tmp/perf-PID.map`, in which a runtime names the code that it generates: a start, a size and a name on each line.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

#[derive(Default)]
pub struct PerfMap {
    file: Option<BufReader<File>>,
    /// The start of a line that is still being written.
    line: Vec<u8>,
    /// The end and name of the newest code at each start.
    functions: BTreeMap<u64, (u64, String)>,
}

impl PerfMap {
    /// Reads what has been added to the file, and looks the address up.
    pub fn name(&mut self, path: &Path, address: u64) -> Option<&str> {
        if self.file.is_none() {
            self.file = open(path).map(BufReader::new);
        }
        let file = self.file.as_mut()?;
        while file.read_until(b'\n', &mut self.line).is_ok() && self.line.ends_with(b"\n") {
            if let Some((start, end, name)) = parse(String::from_utf8_lossy(&self.line).trim()) {
                self.functions.insert(start, (end, name.into()));
            }
            self.line.clear();
        }
        let (_, (end, name)) = self.functions.range(..=address).next_back()?;
        (address < *end).then_some(name)
    }
}

/// Anybody can put a file into `/tmp`, so it must be this user's or root's.
fn open(path: &Path) -> Option<File> {
    let file =
        File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path).ok()?;
    let about = file.metadata().ok()?;
    (about.is_file() && [0, rustix::process::geteuid().as_raw()].contains(&about.uid())).then_some(file)
}

fn parse(line: &str) -> Option<(u64, u64, &str)> {
    let hex = |digits: &str| u64::from_str_radix(digits.trim_start_matches("0x"), 16).ok();
    let (start, rest) = line.split_once(char::is_whitespace)?;
    let (size, name) = rest.trim_start().split_once(char::is_whitespace)?;
    Some((hex(start)?, hex(start)?.checked_add(hex(size)?)?, name.trim_start()))
}
