//! The event table as Parquet. Each batch becomes a row group, encoded on a core of its own.
//!
//! Each module uses only those before it: `dictionary`, `columns`.

mod columns;
mod dictionary;

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{Compression, Encoding};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int32Type, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::{Findings, Kind, NameId, Trace};

use crate::pipeline;
use crate::table::{self, EventBatch, EventRow};
use columns::{EncodedColumn, RowGroupEncoder};

/// Each reading thread fills a batch of its own, so they share this many rows, within the limits below.
const BUFFERED_ROWS: usize = 1 << 20;
const MIN_GROUP_ROWS: usize = 1 << 15;
const MAX_GROUP_ROWS: usize = 1 << 17;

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
    optional int64 cpu_ns;
    optional int64 alloc_bytes;
    optional int64 alloc_calls;
    optional int64 cause;
}";

/// Writes a row for each event, in no set order.
pub fn write(input: ExportInput<'_>, out: &mut (dyn Write + Send)) -> io::Result<Findings> {
    let properties = Arc::new(properties());
    let schema = Arc::new(parse_message_type(SCHEMA).map_err(to_io)?);
    let mut file = SerializedFileWriter::new(out, schema, properties.clone()).map_err(to_io)?;
    let schema = file.schema_descr().clone();
    let readers = pipeline::cores().min(input.trace.threads.len()).max(1);
    let max_rows = (BUFFERED_ROWS / readers).clamp(MIN_GROUP_ROWS, MAX_GROUP_ROWS);
    let findings = pipeline::run(
        |submit| table::read(input, max_rows, submit),
        |batch| encode(input.trace, &batch, RowGroupEncoder::new(&schema, &properties)).map_err(to_io),
        |columns| append_row_group(&mut file, columns).map_err(to_io),
    )?;
    file.close().map_err(to_io)?;
    Ok(findings)
}

fn append_row_group(
    file: &mut SerializedFileWriter<impl Write + Send>,
    columns: Vec<EncodedColumn>,
) -> Result<()> {
    let mut group = file.next_row_group()?;
    for column in columns {
        group.append_column(&column.bytes, column.metadata)?;
    }
    group.close()?;
    Ok(())
}

fn properties() -> WriterProperties {
    let mut builder = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true)
        .set_write_batch_size(8192)
        .set_created_by(concat!("rangemark version ", env!("CARGO_PKG_VERSION")).into());
    for column in ["pid", "tid", "rank", "start_ns", "end_ns", "id", "parent", "task", "cpu_ns", "cause"] {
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

/// The columns come in the order of [`SCHEMA`].
fn encode(trace: &Trace, batch: &EventBatch, mut group: RowGroupEncoder<'_>) -> Result<Vec<EncodedColumn>> {
    let rows = || batch.rows.iter();
    let extras = || rows().map(|row| batch.extra(row));
    let names: Vec<_> = rows().map(|row| row.name.0).collect();
    let kinds: Vec<_> = rows().map(|row| row.kind as u32).collect();
    let processes: Vec<_> = rows().map(|row| trace.thread(row.thread).process as u32).collect();
    let name = |id: u32| trace.name(NameId(id));
    let site = |id: u32| name(id).site.as_ref();
    let label = |id: NameId| ByteArray::from(trace.name(id).text.as_str());
    let process = |index: u32| &trace.processes[index as usize];
    let parent = |row: &EventRow| if row.parent == 0 { None } else { Some(row.parent as i64) };

    group.text(&kinds, |kind| Kind::ALL[kind as usize].as_str())?;
    group.text(&names, |id| name(id).source.as_str())?;
    group.text(&names, |id| &name(id).text)?;
    group.text(&names, |id| &name(id).domain)?;
    group.text(&processes, |index| &process(index).host)?;
    group.required::<Int32Type>(processes.iter().map(|&index| process(index).pid as i32))?;
    group.required::<Int32Type>(rows().map(|row| trace.thread(row.thread).tid as i32))?;
    group.optional::<Int32Type>(processes.iter().map(|&index| Some(process(index).rank? as i32)))?;
    group.required::<Int64Type>(rows().map(|row| row.start_ns as i64))?;
    group.required::<Int64Type>(rows().map(|row| row.end_ns as i64))?;
    group.required::<Int64Type>(rows().map(|row| row.id as i64))?;
    group.optional::<Int64Type>(rows().map(parent))?;
    group.optional::<Int64Type>(extras().map(|extra| Some(extra?.task? as i64)))?;
    group.required::<BoolType>(rows().map(|row| row.unfinished))?;
    group.optional::<DoubleType>(extras().map(|extra| extra?.value.as_ref()?.as_f64()))?;
    group.optional::<ByteArrayType>(extras().map(|extra| Some(extra?.args.as_deref()?.into())))?;
    group.optional::<ByteArrayType>(extras().map(|extra| extra?.device.map(label)))?;
    group.optional::<ByteArrayType>(extras().map(|extra| extra?.queue.map(label)))?;
    group.optional_text(&names, |id| site(id)?.module())?;
    group.optional_text(&names, |id| site(id)?.file())?;
    group.optional::<Int32Type>(names.iter().map(|&id| Some(site(id)?.line()? as i32)))?;
    group.optional::<Int64Type>(rows().map(|row| row.measured.cpu.then_some(row.cpu_ns as i64)))?;
    group.optional::<Int64Type>(rows().map(|row| Some(batch.allocations(row)?.bytes as i64)))?;
    group.optional::<Int64Type>(rows().map(|row| Some(batch.allocations(row)?.calls as i64)))?;
    group.optional::<Int64Type>(extras().map(|extra| Some(extra?.cause? as i64)))?;
    Ok(group.finish())
}

/// Keeps the kind of a write error, so that a closed pipe is still known as one.
fn to_io(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => match cause.downcast::<io::Error>() {
            Ok(error) => *error,
            Err(other) => io::Error::other(other),
        },
        other => io::Error::other(other),
    }
}
