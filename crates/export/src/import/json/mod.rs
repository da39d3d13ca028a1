//! Reading rocprofv3's JSON. It may be gigabytes, with the names before or after the records that use them,
//! so it is streamed twice: once for the names, and once for the records.
//!
//! Each module uses only those before it: `marker_texts`, `head`, `process`.

mod head;
mod marker_texts;
mod process;

use std::fmt;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::decode;
use super::repeats::InputFormat;
use super::skipped::{Relation, SkippedFile};
use super::store::RowStore;
use head::ProcessHead;
use process::JsonProcess;

pub const ROOT: &str = "rocprofiler-sdk-tool";

/// Adds each process in the file as a run. If it has no records at all, says what it is.
pub fn read(path: &Path, store: &mut RowStore) -> Result<Option<SkippedFile>> {
    #[derive(Deserialize)]
    struct FileHead {
        #[serde(rename = "rocprofiler-sdk-tool")]
        processes: Option<Vec<ProcessHead>>,
    }
    let FileHead { processes: Some(heads) } = serde_json::from_reader(decode::text(path)?)? else {
        return Ok(Some(Relation::Unknown.that("is not rocprofv3's JSON")));
    };
    if heads.iter().all(|head| head.strings.is_none()) {
        return Ok(Some(Relation::Redundant.that("has rocprofv3's configuration, not events")));
    }
    store.repeats.start_file(path, InputFormat::Json);
    let processes: Vec<_> = heads.into_iter().map(|head| JsonProcess::new(head, store)).collect();
    let mut file = serde_json::Deserializer::from_reader(decode::text(path)?);
    RecordWalker { at: JsonLevel::File(&processes), store }.deserialize(&mut file)?;
    Ok(None)
}

/// The way down to the records: `{ROOT: [{"buffer_records": {TABLE: [RECORD]}}]}`.
#[derive(Clone, Copy)]
enum JsonLevel<'a> {
    File(&'a [JsonProcess]),
    Processes(&'a [JsonProcess]),
    Process(&'a JsonProcess),
    Tables(&'a JsonProcess),
    Records(&'a JsonProcess),
}

/// Hands each record to its process as soon as it is parsed.
struct RecordWalker<'a> {
    at: JsonLevel<'a>,
    store: &'a mut RowStore,
}

impl<'de> DeserializeSeed<'de> for RecordWalker<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        match self.at {
            JsonLevel::Processes(_) | JsonLevel::Records(_) => from.deserialize_seq(self),
            _ => from.deserialize_map(self),
        }
    }
}

impl<'de> Visitor<'de> for RecordWalker<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("rocprofv3's records")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some(key) = object.next_key::<String>()? {
            let has_events = key.ends_with("_api") || key == "kernel_dispatch" || key == "memory_copy";
            let at = match self.at {
                JsonLevel::File(processes) if key == ROOT => JsonLevel::Processes(processes),
                JsonLevel::Process(process) if key == "buffer_records" => JsonLevel::Tables(process),
                JsonLevel::Tables(process) if has_events => JsonLevel::Records(process),
                JsonLevel::Tables(process) => {
                    let count = object.next_value::<Vec<IgnoredAny>>()?.len();
                    if count > 0 {
                        self.store.runs[process.run]
                            .notes
                            .push(format!("not imported: the {key} records ({count})"));
                    }
                    continue;
                }
                _ => {
                    object.next_value::<IgnoredAny>()?;
                    continue;
                }
            };
            object.next_value_seed(RecordWalker { at, store: self.store })?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<(), A::Error> {
        match self.at {
            JsonLevel::Processes(processes) => {
                for process in processes {
                    array.next_element_seed(RecordWalker {
                        at: JsonLevel::Process(process),
                        store: self.store,
                    })?;
                }
            }
            JsonLevel::Records(process) => {
                while let Some(record) = array.next_element()? {
                    process.add(&record, self.store).map_err(de::Error::custom)?;
                }
            }
            _ => return Err(de::Error::invalid_type(de::Unexpected::Seq, &self)),
        }
        Ok(())
    }
}
