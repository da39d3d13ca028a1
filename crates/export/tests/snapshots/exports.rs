use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;

use expect_test::expect_file;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use rangemark_export::{chrome, folded, jsonl, otf2, rocprof};
use rangemark_trace::timeline::TimelineOptions;

use crate::otf2_listing;
use crate::samples::{self, SampleTrace, renumber_ids};

/// Compares what `describe` makes of every sample with one file.
fn check(file: &str, describe: impl Fn(&SampleTrace) -> String) {
    let samples = [
        ("annotations", samples::annotations()),
        ("hip", samples::hip()),
        ("level zero", samples::level_zero()),
    ];
    let text: String =
        samples.map(|(title, sample)| format!("=== {title}\n{}", renumber_ids(&describe(&sample)))).concat();
    expect_file![format!("expected/{file}")].assert_eq(&text);
}

fn list_files(folder: &Path) -> String {
    let names: BTreeSet<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    let mut listing = String::new();
    for name in names {
        listing += &format!("--- {}\n", name.to_string_lossy());
        listing += &fs::read_to_string(folder.join(name)).unwrap();
    }
    listing
}

#[test]
fn chrome() {
    check("chrome.txt", |sample| {
        sample.to_text(|input, out| chrome::write(input, TimelineOptions::default(), out))
    });
}

#[test]
fn jsonl() {
    check("jsonl.txt", |sample| sample.to_text(|input, out| jsonl::write(input, out)));
}

#[test]
fn folded() {
    check("folded.txt", |sample| sample.to_text(|input, out| folded::write(input, None, out)));
}

#[test]
fn rocprof_csv() {
    check("rocprof_csv.txt", |sample| {
        list_files(sample.to_folder(|input, folder| rocprof::csv::write(input, true, folder)).path())
    });
}

#[test]
fn rocprof_json() {
    check("rocprof_json.txt", |sample| {
        let json = sample.to_text(|input, out| rocprof::json::write(input, &std::env::temp_dir(), out));
        serde_json::from_str::<serde_json::Value>(&json).unwrap();
        // The file is one line. These breaks keep a difference readable.
        json.replace(":[{\"", ":[\n{\"").replace("},{\"size", "},\n{\"size").replace("}],", "}],\n")
    });
}

#[test]
fn rocprof_tables_say_what_they_leave_out() {
    let scratch = std::env::temp_dir();
    let findings =
        samples::annotations().export(|input| rocprof::json::write(input, &scratch, &mut Vec::new()));
    assert_eq!(
        findings.notes.last().unwrap(),
        "1 unfinished events are left out, since rocprofv3's tables cannot mark them"
    );
}

#[test]
fn rocprof_numbers_do_not_come_from_labels() {
    let folder =
        samples::misleading_labels().to_folder(|input, folder| rocprof::csv::write(input, false, folder));
    let kernels = fs::read_to_string(folder.path().join("kernel_trace.csv")).unwrap();
    assert!(kernels.contains(r#""KERNEL_DISPATCH","Agent 1",4,"#), "{kernels}");
}

#[test]
fn parquet() {
    check("parquet.txt", |sample| {
        let folder = sample.to_folder(|input, folder| {
            rangemark_export::parquet::write(input, &mut File::create(folder.join("events"))?)
        });
        let reader = SerializedFileReader::new(File::open(folder.path().join("events")).unwrap()).unwrap();
        let mut listing = String::new();
        for row in reader.get_row_iter(None).unwrap() {
            let mut cells = Vec::new();
            for (column, field) in row.unwrap().get_column_iter() {
                if *field != Field::Null {
                    cells.push(format!("{column}={field}"));
                }
            }
            listing += &format!("{}\n", cells.join(" "));
        }
        listing
    });
}

#[test]
fn otf2() {
    check("otf2.txt", |sample| {
        otf2_listing::list(
            sample.to_folder(|input, folder| otf2::write(input, TimelineOptions::default(), folder)).path(),
        )
    });
}
