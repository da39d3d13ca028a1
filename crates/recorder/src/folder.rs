//! Choosing and creating the trace folder.
//!
//! A process takes the first of these: the folder of a recorder that is already running in it, the one that the user
//! named, a default one under the working folder, and a default one under the temporary folder.

use rangemark_format::control;
use rangemark_format::filter::glob;
use rangemark_format::limits::PATH_BYTES;
use rangemark_format::text::Text;

use crate::bytes::{after_last, is_word, split_once};
use crate::identity::{self, OriginalProcess};
use crate::sys::{self, BlockedSignals, FileKind, OpenFile, OpenMode, OsError, OsErrorKind, OsResult};
use crate::{config, disk, launcher};

/// A path that needs no heap.
pub type PathText = Text<PATH_BYTES>;

/// The folder that holds the default trace folders.
pub const DEFAULT_ROOT: &str = "rangemark-out";

/// What the placeholders of a template stand for, besides the host, rank and job.
#[derive(Clone, Copy)]
pub struct TemplateValues<'a> {
    /// For `%program%`: the program's file name.
    pub program: &'a [u8],
    /// For `%pid%`.
    pub pid: u32,
    /// For `%time%`: when the process started, in seconds since 1970.
    pub start_time: u64,
}

/// Appends `template` with its placeholders filled in. Anything else between `%` signs stays as it is.
pub fn expand(template: &[u8], values: TemplateValues<'_>, path: &mut PathText) {
    let mut rest = template;
    while let Some((literal, after_sign)) = split_once(rest, b'%') {
        path.push(literal);
        match split_once(after_sign, b'%') {
            Some((word, after_word)) if push_placeholder(word, &values, path) => rest = after_word,
            _ => {
                path.push(b"%");
                rest = after_sign;
            }
        }
    }
    path.push(rest);
}

/// False if `word` is no placeholder.
fn push_placeholder(word: &[u8], values: &TemplateValues<'_>, path: &mut PathText) -> bool {
    if is_word(word, "pid") {
        path.print(format_args!("{}", values.pid));
    } else if is_word(word, "rank") {
        path.print(format_args!("{}", identity::rank().unwrap_or(0)));
    } else if is_word(word, "host") {
        path.push_file_name(sys::host_name().as_bytes());
    } else if is_word(word, "job") {
        match launcher::job(sys::env) {
            Some(job) => path.push(job.as_bytes()),
            None => path.push(b"nojob"),
        }
    } else if is_word(word, "program") {
        path.push_file_name(values.program);
    } else if is_word(word, "time") {
        push_time(values.start_time, path);
    } else {
        return false;
    }
    true
}

/// Appends the time in UTC as `20261231-235959`. The C library's calendar functions take a lock.
fn push_time(seconds: u64, path: &mut PathText) {
    let mut year = 1970;
    let mut month = 1;
    let mut days_left = seconds / 86_400;
    while days_left >= days_in_month(year, month) {
        days_left -= days_in_month(year, month);
        year += month / 12;
        month = month % 12 + 1;
    }
    let date = year * 10_000 + month * 100 + days_left + 1;
    let time = seconds / 3600 % 24 * 10_000 + seconds / 60 % 60 * 100 + seconds % 60;
    path.print(format_args!("{date}-{time:06}"));
}

fn days_in_month(year: u64, month: u64) -> u64 {
    match month {
        2 if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// The template of the default folder's name, under [`DEFAULT_ROOT`].
pub fn default_name() -> &'static [u8] {
    if launcher::job(sys::env).is_some() { b"%job%" } else { b"%program%-%pid%-%time%" }
}

/// Appends the root that stands in for [`DEFAULT_ROOT`] when the working folder cannot be written.
/// If another user has that name in the temporary folder, the user's id is added to it.
pub fn push_temporary_root(path: &mut PathText) {
    sys::push_temporary_folder(path);
    path.push(b"/");
    path.push(DEFAULT_ROOT.as_bytes());
    if belongs_to_another_user(path) {
        path.print(format_args!("-{}", sys::user_id()));
    }
}

fn belongs_to_another_user(path: &PathText) -> bool {
    matches!(sys::link_status(path.as_c_str()), Ok(status) if status.owner != sys::user_id())
}

/// Creates this process's folder and leaves its absolute path in `path`; on failure, the path that failed.
///
/// Gives the length of the job's folder: the part of the path that is the same for all the job's processes.
pub(crate) fn create(
    original: &OriginalProcess,
    path: &mut PathText,
    signals: &BlockedSignals,
) -> OsResult<usize> {
    // A recorder that started earlier in this process, or in the parent that it was forked from, has a control page.
    if sys::find_control_page(path, cut_to_folder_of_control_page) {
        return Ok(path.as_bytes().len());
    }
    let values =
        TemplateValues { program: sys::program_name(), pid: original.pid, start_time: original.start_time };
    let template = config::output_template();
    path.truncate(0);
    if sys::root_length(template) == 0 {
        match original.working_folder.as_bytes() {
            b"/" => {}
            absolute if sys::root_length(absolute) > 0 => path.push(absolute),
            _ => path.push(b"."),
        }
        path.push(b"/");
    }
    if !template.is_empty() {
        return create_from_template(template, values, path);
    }
    path.push(DEFAULT_ROOT.as_bytes());
    if let Ok(job_length) = create_default(values, path, signals) {
        return Ok(job_length);
    }
    path.truncate(0);
    push_temporary_root(path);
    if belongs_to_another_user(path) {
        return Err(OsError::new("mkdir", OsErrorKind::PermissionDenied));
    }
    create_default(values, path, signals)
}

/// Appends the name of the control page of the process with this key.
pub(crate) fn push_control_page_name(process_key: u64, path: &mut PathText) {
    path.print(format_args!("/.{process_key:016x}.{}", control::EXTENSION));
}

/// If `path` is that of a control page in a folder that can be written, this cuts it to that folder and gives true.
fn cut_to_folder_of_control_page(path: &mut PathText) -> bool {
    let name = after_last(path.as_bytes(), b'/');
    let [b'.', visible @ ..] = name else { return false };
    let Some((key, extension)) = split_once(visible, b'.') else { return false };
    if key.len() != 16 || extension != control::EXTENSION.as_bytes() {
        return false;
    }
    path.truncate(path.as_bytes().len() - name.len() - 1);
    sys::check_writable(path.as_c_str()).is_ok()
}

/// Creates the root that `path` names, which ignores itself in git, and the default folder inside it.
fn create_default(
    values: TemplateValues<'_>,
    path: &mut PathText,
    signals: &BlockedSignals,
) -> OsResult<usize> {
    create_with_parents(path)?;
    path.push(b"/");
    let root_length = path.as_bytes().len();
    path.push(b".gitignore");
    if let Ok(file) = OpenFile::open(path.as_c_str(), OpenMode::CreateNew) {
        let _ = file.fd.write_at(b"*\n", b"", 0, signals);
    }
    path.truncate(root_length);
    create_from_template(default_name(), values, path)
}

/// Appends the template to `path`, and creates that folder. On a disk that is nearly full, one that would be this
/// process's alone is not created, and `path` is then the job's folder.
fn create_from_template(template: &[u8], values: TemplateValues<'_>, path: &mut PathText) -> OsResult<usize> {
    let own_part = per_process_part(template);
    expand(&template[..template.len() - own_part.len()], values, path);
    let job_folder = create_with_parents(path);
    let job_length = path.as_bytes().len();
    if own_part.is_empty() {
        job_folder?;
        return Ok(job_length);
    }
    // The job's folder need not be writable, if the process's own is there already.
    if disk::has_room_in(path.as_c_str()) {
        expand(own_part, values, path);
        create_with_parents(path)?;
    }
    Ok(job_length)
}

/// The template from its first component that differs between the processes of a job.
fn per_process_part(template: &[u8]) -> &[u8] {
    let mut rest = template;
    while !rest.is_empty() {
        let (component, after) = split_once(rest, b'/').unwrap_or((rest, b""));
        if glob(b"*%pid%*", component) || glob(b"*%time%*", component) || glob(b"*%rank%*", component) {
            break;
        }
        rest = after;
    }
    rest
}

/// Succeeds if `path` is afterwards a folder that can be written. Other processes may be creating it too.
fn create_with_parents(path: &mut PathText) -> OsResult<()> {
    if path.is_cut() {
        return Err(OsError::new("mkdir", OsErrorKind::NameTooLong));
    }
    let mut created = sys::make_folder(path.as_c_str());
    if let Err(OsError { kind: OsErrorKind::NotFound, .. }) = created {
        let length = path.as_bytes().len();
        for end in sys::root_length(path.as_bytes()).max(1)..length + 1 {
            if end < length && path.as_bytes()[end] != b'/' {
                continue;
            }
            created = path.with_prefix(end, sys::make_folder);
            if created.is_err() && path.with_prefix(end, sys::status).is_err() {
                return created;
            }
        }
    }
    match sys::status(path.as_c_str()) {
        Ok(status) if status.kind == FileKind::Folder => sys::check_writable(path.as_c_str()),
        Ok(_) => Err(OsError::new("mkdir", OsErrorKind::NotAFolder)),
        // Why it could not be created says more than that it is not there.
        Err(_) if created.is_err() => created,
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_filled_and_other_percent_signs_stay() {
        let mut path = PathText::new();
        let values = TemplateValues { program: b"my app", pid: 42, start_time: 1_709_251_199 };
        expand(b"100%/%PROGRAM%-%pid%%time%/%other%pid", values, &mut path);
        assert_eq!(path.as_bytes(), b"100%/my_app-4220240229-235959/%other%pid");
    }

    #[test]
    fn times_cross_years_and_keep_their_zeros() {
        for (seconds, expected) in [(5, "19700101-000005"), (1_798_761_599, "20261231-235959")] {
            let mut path = PathText::new();
            push_time(seconds, &mut path);
            assert_eq!(path.as_bytes(), expected.as_bytes());
        }
    }

    #[test]
    fn the_job_shares_a_template_up_to_the_first_component_of_one_process() {
        assert_eq!(per_process_part(b"/out/%job%/rank-%rank%/%host%"), b"rank-%rank%/%host%");
        assert_eq!(per_process_part(b"out/%job%"), b"");
    }
}
