//! The placeholders in rocprofv3's `-d` and `-o`.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use rangemark_trace::Process;

/// What the placeholders stand for.
pub struct Facts<'a> {
    pub argv: &'a [OsString],
    /// The date, and the time to the minute, of the launch.
    pub launched: &'a (String, String),
    /// `None` before the program has started.
    pub process: Option<&'a Process>,
}

impl Facts<'_> {
    /// Replaces `%key%`, `{key}`, `%p` and its like, and `%env{X}%`, `%q{X}` and `$ENV{X}`. Before the program
    /// has started, it gives only the folders before the first placeholder that depends on the process.
    pub fn expand(&self, template: &str) -> String {
        let (mut text, mut rest) = (String::new(), template);
        while let Some(letter) = rest.chars().next() {
            match self.placeholder(rest) {
                Some((Some(value), after)) => (text, rest) = (text + &value, after),
                Some((None, _)) => return text[..text.rfind('/').map_or(0, |slash| slash + 1)].into(),
                None => {
                    text.push(letter);
                    rest = &rest[letter.len_utf8()..];
                }
            }
        }
        text
    }

    /// The value of the placeholder that `text` starts with, and what follows it.
    fn placeholder<'t>(&self, text: &'t str) -> Option<(Option<String>, &'t str)> {
        let between = |open: &str, close: &str| text.strip_prefix(open)?.split_once(close);
        let variable = [("%env{", "}%"), ("%q{", "}"), ("$ENV{", "}"), ("$env{", "}")];
        if let Some((name, after)) = variable.into_iter().find_map(|(open, close)| between(open, close)) {
            return Some((Some(env::var(name).unwrap_or_default().replace('/', "_")), after));
        }
        let short = [("%h", "hostname"), ("%p", "pid"), ("%j", "job"), ("%r", "rank"), ("%s", "size")];
        let short = short.into_iter().find_map(|(short, key)| Some((key, text.strip_prefix(short)?)));
        let mut spellings = [between("%", "%"), between("{", "}"), short].into_iter().flatten();
        spellings.find_map(|(key, after)| Some((self.value(key)?, after)))
    }

    /// `None` for no key, and `Some(None)` for one whose value is not known yet.
    fn value(&self, key: &str) -> Option<Option<String>> {
        let first_of = |names: &[&str], otherwise: &str| {
            names.iter().find_map(|name| env::var(name).ok()).unwrap_or(otherwise.into())
        };
        let words = |words: &[OsString]| {
            words.iter().map(|word| word.to_string_lossy().replace('/', "_")).collect::<Vec<_>>().join("_")
        };
        let tag = Path::new(&self.argv[0]).file_name().unwrap_or_default();
        let of_process = |value: fn(&Process) -> String| Some(self.process.map(value));
        Some(Some(match key {
            "pid" => return of_process(|process| process.pid.to_string()),
            "ppid" => return of_process(|process| process.parent_pid.to_string()),
            "rank" => return of_process(|process| process.rank.unwrap_or(0).to_string()),
            "nid" => return of_process(|process| process.rank.unwrap_or(process.pid).to_string()),
            "hostname" => return of_process(|process| process.host.clone()),
            "pgid" => rustix::process::getpgrp().as_raw_nonzero().to_string(),
            "psid" => rustix::process::getsid(None).map_or(0, |id| id.as_raw_nonzero().get()).to_string(),
            "psize" => "1".into(),
            "job" => first_of(&["SLURM_JOB_ID"], "0"),
            "size" => first_of(
                &["SLURM_NTASKS", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE", "MPI_SIZE"],
                "1",
            ),
            "cwd" => env::current_dir().ok()?.to_string_lossy().into(),
            "launch_date" => self.launched.0.clone(),
            "launch_time" => format!("{}_{}", self.launched.0, self.launched.1),
            "tag" => tag.to_string_lossy().into(),
            "argv" => words(self.argv),
            "argt" => words(&[&[tag.into()], &self.argv[1..]].concat()),
            "args" => words(&self.argv[1..]),
            _ => words(std::slice::from_ref(self.argv.get(key.strip_prefix("arg")?.parse::<usize>().ok()?)?)),
        }))
    }
}

/// The local date and time.
pub fn now() -> (String, String) {
    let now = chrono::Local::now();
    (now.format("%F").to_string(), now.format("%H.%M").to_string())
}
