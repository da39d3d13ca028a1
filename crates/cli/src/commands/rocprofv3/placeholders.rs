//! The placeholders in rocprofv3's `-d` and `-o`.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use chrono::NaiveDateTime;
use rangemark_trace::Process;

/// What stands before and after the name of an environment variable, and of a key.
const VARIABLE_DELIMITERS: [(&str, &str); 4] =
    [("%env{", "}%"), ("%q{", "}"), ("$ENV{", "}"), ("$env{", "}")];
const KEY_DELIMITERS: [(&str, &str); 2] = [("%", "%"), ("{", "}")];
const SHORT_FORMS: [(&str, &str); 5] =
    [("%h", "hostname"), ("%p", "pid"), ("%j", "job"), ("%r", "rank"), ("%s", "size")];
const SIZE_VARIABLES: [&str; 5] =
    ["SLURM_NTASKS", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE", "MPI_SIZE"];

/// What they stand for.
#[derive(Clone, Copy)]
pub struct Placeholders<'a> {
    pub argv: &'a [OsString],
    /// In local time.
    pub launched: NaiveDateTime,
    /// `None` before the program has started.
    pub process: Option<&'a Process>,
}

enum Expansion {
    Text(String),
    /// It depends on the process, which has not started.
    NotYetKnown,
}

impl Placeholders<'_> {
    /// Replaces `%key%`, `{key}`, `%p` and its like, and `%env{X}%`, `%q{X}` and `$ENV{X}`. Before the program
    /// has started, it gives only the folders before the first placeholder that depends on the process.
    pub fn expand(&self, template: &str) -> String {
        let mut text = String::new();
        let mut rest = template;
        while let Some(letter) = rest.chars().next() {
            match self.placeholder(rest) {
                Some((Expansion::Text(value), after)) => {
                    text += &value;
                    rest = after;
                }
                Some((Expansion::NotYetKnown, _)) => {
                    text.truncate(text.rfind('/').map_or(0, |slash| slash + 1));
                    break;
                }
                None => {
                    text.push(letter);
                    rest = &rest[letter.len_utf8()..];
                }
            }
        }
        text
    }

    /// The value of the placeholder that `text` starts with, and what follows it.
    fn placeholder<'t>(&self, text: &'t str) -> Option<(Expansion, &'t str)> {
        let between = |(open, close): (&str, &str)| text.strip_prefix(open)?.split_once(close);
        if let Some((name, after)) = VARIABLE_DELIMITERS.into_iter().find_map(between) {
            return Some((Expansion::Text(env::var(name).unwrap_or_default().replace('/', "_")), after));
        }
        for (key, after) in KEY_DELIMITERS.into_iter().filter_map(between) {
            if let Some(value) = self.value(key) {
                return Some((value, after));
            }
        }
        for (short, key) in SHORT_FORMS {
            if let Some(after) = text.strip_prefix(short) {
                return Some((self.value(key)?, after));
            }
        }
        None
    }

    /// `None` if there is no such key.
    fn value(&self, key: &str) -> Option<Expansion> {
        let of_process: fn(&Process) -> String = match key {
            "pid" => |process| process.pid.to_string(),
            "ppid" => |process| process.parent_pid.to_string(),
            "rank" => |process| process.rank.unwrap_or(0).to_string(),
            "nid" => |process| process.rank.unwrap_or(process.pid).to_string(),
            "hostname" => |process| process.host.clone(),
            _ => return self.value_at_launch(key).map(Expansion::Text),
        };
        match self.process {
            Some(process) => Some(Expansion::Text(of_process(process))),
            None => Some(Expansion::NotYetKnown),
        }
    }

    fn value_at_launch(&self, key: &str) -> Option<String> {
        let program = Path::new(&self.argv[0]).file_name().unwrap_or_default();
        Some(match key {
            "pgid" => crate::sys::group_and_session().0.to_string(),
            "psid" => crate::sys::group_and_session().1.to_string(),
            "psize" => "1".into(),
            "job" => env::var("SLURM_JOB_ID").unwrap_or("0".into()),
            "size" => SIZE_VARIABLES.iter().find_map(|name| env::var(name).ok()).unwrap_or("1".into()),
            "cwd" => env::current_dir().ok()?.to_string_lossy().into(),
            "launch_date" => self.launched.format("%F").to_string(),
            "launch_time" => self.launched.format("%F_%H.%M").to_string(),
            "tag" => program.to_string_lossy().into(),
            "argv" => as_file_name(self.argv),
            "argt" => as_file_name(&[&[program.into()], &self.argv[1..]].concat()),
            "args" => as_file_name(&self.argv[1..]),
            _ => {
                let index: usize = key.strip_prefix("arg")?.parse().ok()?;
                as_file_name(self.argv.get(index..=index)?)
            }
        })
    }
}

fn as_file_name(words: &[OsString]) -> String {
    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    words.join("_").replace('/', "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn before_the_launch_a_path_ends_at_the_folder_that_depends_on_the_process() {
        let argv = ["bin/app", "-n", "a/b"].map(OsString::from);
        let placeholders = Placeholders { argv: &argv, launched: NaiveDateTime::default(), process: None };
        assert_eq!(placeholders.expand("{tag}/%argt%/%arg2%"), "app/app_-n_a_b/a_b");
        assert_eq!(placeholders.expand("%launch_time%/{arg3}/100%"), "1970-01-01_00.00/{arg3}/100%");
        assert_eq!(placeholders.expand("out/%tag%/run-%p/more"), "out/app/");
    }
}
