//! The event table as Parquet. Each batch becomes a row group, encoded on a core of its own.

mod columns;

use std::io;
use std::sync::Arc;

use parquet::basic::{Compression, Encoding};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int32Type, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use rangemark_trace::chunks::Input;
use rangemark_trace::{Findings, Kind, NameId, Trace};

use crate::table::{self, Batch, Extra};
use crate::{Out, pipeline};
use columns::{Column, Columns};

/// Numbers are signed, since Spark has no others.
const SCHEMA: &str = "message events {
    required binary kind (STRING);
    required binary source (STRING);
    required binary name (STRING);
    required binary domain (STRING);
    required binary host (STRING);
    required int32 pid;
    required int32 tid;
    optional int32 rank;
    required int64 start_ns;
    required int64 end_ns;
    required int64 id;
    optional int64 parent;
    optional int64 task;
    required boolean unfinished;
    optional double value;
    optional binary args (STRING);
    optional binary device (STRING);
    optional binary queue (STRING);
    optional binary module (STRING);
    optional binary file (STRING);
    optional int32 line;
}";

/// Writes the events.
pub fn write(input: Input<'_>, out: Out<'_>) -> io::Result<Findings> {
    let properties = Arc::new(properties());
    let schema = Arc::new(parse_message_type(SCHEMA).map_err(to_io)?);
    let mut file = SerializedFileWriter::new(out, schema, properties.clone()).map_err(to_io)?;
    let schema = file.schema_descr().clone();
    // Each reading thread fills a batch of its own.
    let readers = pipeline::cores().min(input.trace.threads.len()).max(1);
    let rows = ((1 << 20) / readers).clamp(1 << 15, 1 << 17);
    let mut append = |columns: Vec<Column>| {
        let mut group = file.next_row_group()?;
        columns.into_iter().try_for_each(|(bytes, about)| group.append_column(&bytes, about))?;
        group.close().map(drop)
    };
    let findings = pipeline::run(
        |submit| table::read(input, rows, submit),
        |batch| encode(input.trace, &batch, Columns::new(&schema, &properties)).map_err(to_io),
        |columns| append(columns).map_err(to_io),
    )?;
    file.close().map_err(to_io)?;
    Ok(findings)
}

fn properties() -> WriterProperties {
    let mut builder = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true)
        .set_write_batch_size(8192)
        .set_created_by(concat!("rangemark version ", env!("CARGO_PKG_VERSION")).into());
    for column in ["pid", "tid", "rank", "start_ns", "end_ns", "id", "parent", "task"] {
        builder = builder
            .set_column_dictionary_enabled(column.into(), false)
            .set_column_encoding(column.into(), Encoding::DELTA_BINARY_PACKED);
    }
    // These let a query for a rank or a time window skip row groups.
    for column in ["rank", "start_ns", "end_ns"] {
        builder = builder.set_column_statistics_enabled(column.into(), EnabledStatistics::Chunk);
    }
    builder.build()
}

fn encode(trace: &Trace, batch: &Batch, mut columns: Columns<'_>) -> Result<Vec<Column>> {
    let rows = || batch.rows.iter();
    let extras = || rows().map(|row| batch.extra(row));
    let name = |id: u32| trace.name(NameId(id));
    let label = |id: Option<NameId>| id.map(|id| ByteArray::from(trace.name(id).text.as_str()));
    let names: Vec<_> = rows().map(|row| row.name.0).collect();
    let kinds: Vec<_> = rows().map(|row| row.kind as u32).collect();
    let processes: Vec<_> = rows().map(|row| trace.thread(row.thread).process as u32).collect();
    let process = |index: &u32| &trace.processes[*index as usize];

    columns.text(&kinds, |kind| Kind::from_number(kind).map_or("", Kind::as_str))?;
    columns.text(&names, |id| name(id).source.as_str())?;
    columns.text(&names, |id| &name(id).text)?;
    columns.text(&names, |id| &name(id).domain)?;
    columns.text(&processes, |index| &process(&index).host)?;
    columns.required::<Int32Type>(processes.iter().map(|index| process(index).pid as i32))?;
    columns.required::<Int32Type>(rows().map(|row| trace.thread(row.thread).tid as i32))?;
    columns.optional::<Int32Type>(processes.iter().map(|index| Some(process(index).rank? as i32)))?;
    columns.required::<Int64Type>(rows().map(|row| row.start_ns as i64))?;
    columns.required::<Int64Type>(rows().map(|row| row.end_ns as i64))?;
    columns.required::<Int64Type>(rows().map(|row| row.id as i64))?;
    columns.optional::<Int64Type>(rows().map(|row| (row.parent != 0).then_some(row.parent as i64)))?;
    columns.optional::<Int64Type>(extras().map(|extra| Some(extra?.task? as i64)))?;
    columns.required::<BoolType>(rows().map(|row| row.unfinished))?;
    columns.optional::<DoubleType>(extras().map(|extra| extra?.value.as_ref()?.as_f64()))?;
    columns.optional::<ByteArrayType>(
        extras().map(|extra: Option<&Extra>| Some(extra?.args.as_deref()?.into())),
    )?;
    columns.optional::<ByteArrayType>(extras().map(|extra| label(extra?.device)))?;
    columns.optional::<ByteArrayType>(extras().map(|extra| label(extra?.queue)))?;
    let site = |id: u32| name(id).site.as_ref();
    columns.optional_text(&names, |id| site(id)?.module())?;
    columns.optional_text(&names, |id| site(id)?.file())?;
    columns.optional::<Int32Type>(names.iter().map(|&id| Some(site(id)?.line()? as i32)))?;
    Ok(columns.done)
}

/// Keeps the kind of a write error, so that a closed pipe is still known as one.
fn to_io(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    }
}
