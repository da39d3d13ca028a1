//! The columns of one row group, encoded in memory in the schema's order.

use std::collections::HashMap;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::{ColumnCloseResult, get_column_writer, get_typed_column_writer};
use parquet::data_type::DataType;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::SchemaDescriptor;

pub type Column = (Bytes, ColumnCloseResult);

pub struct Columns<'a> {
    schema: &'a SchemaDescriptor,
    properties: &'a WriterPropertiesPtr,
    pub done: Vec<Column>,
}

impl<'a> Columns<'a> {
    pub fn new(schema: &'a SchemaDescriptor, properties: &'a WriterPropertiesPtr) -> Self {
        Self { schema, properties, done: Vec::new() }
    }

    pub fn required<T: DataType>(&mut self, values: impl Iterator<Item = T::T>) -> Result<()> {
        self.values::<T>(&values.collect::<Vec<_>>(), None)
    }

    pub fn optional<T: DataType>(&mut self, cells: impl Iterator<Item = Option<T::T>>) -> Result<()> {
        let mut values = Vec::new();
        let present: Vec<_> =
            cells.map(|cell| cell.map(|value| values.push(value)).is_some().into()).collect();
        self.values::<T>(&values, Some(&present))
    }

    fn values<T: DataType>(&mut self, values: &[T::T], present: Option<&[i16]>) -> Result<()> {
        let mut bytes = TrackedWrite::new(Vec::new());
        let pages = Box::new(SerializedPageWriter::new(&mut bytes));
        let writer = get_column_writer(self.schema.column(self.done.len()), self.properties.clone(), pages);
        let mut writer = get_typed_column_writer::<T>(writer);
        writer.write_batch(values, present, None)?;
        let about = writer.close()?;
        self.done.push((bytes.into_inner()?.into(), about));
        Ok(())
    }

    /// A required text column, from keys that stand for its texts. The library would hash the text of
    /// every row to find that out again, which takes longer than all the rest of the export.
    pub fn text<'t>(&mut self, keys: &[u32], text: impl Fn(u32) -> &'t str) -> Result<()> {
        self.text_pages(keys.len(), &[], keys, text)
    }

    /// The same for an optional column. Its page starts with a level for each row: 1 if it has a text.
    pub fn optional_text<'t>(&mut self, keys: &[u32], text: impl Fn(u32) -> Option<&'t str>) -> Result<()> {
        let (mut levels, mut present) = (vec![0; size_of::<u32>()], Vec::with_capacity(keys.len()));
        let has_text: Vec<_> = keys.iter().map(|&key| text(key).is_some()).collect();
        let mut at = 0;
        for run in has_text.chunk_by(|a, b| a == b) {
            repeated_run(&mut levels, run.len(), run[0].into());
            if run[0] {
                present.extend_from_slice(&keys[at..at + run.len()]);
            }
            at += run.len();
        }
        let size = (levels.len() - size_of::<u32>()) as u32;
        levels[..size_of::<u32>()].copy_from_slice(&size.to_le_bytes());
        self.text_pages(keys.len(), &levels, &present, |key| text(key).unwrap_or_default())
    }

    fn text_pages<'t>(
        &mut self,
        rows: usize,
        levels: &[u8],
        keys: &[u32],
        text: impl Fn(u32) -> &'t str,
    ) -> Result<()> {
        let (dictionary, entries, indices) = dictionary(keys, text);
        let mut bytes = TrackedWrite::new(Vec::new());
        let mut pages = SerializedPageWriter::new(&mut bytes);
        let mut write = |plain: &[u8], page: &dyn Fn(Bytes) -> Page| {
            let packed = snap::raw::Encoder::new().compress_vec(plain)?;
            pages.write_page(CompressedPage::new(page(packed.into()), plain.len()))
        };
        let first = write(&dictionary, &|buf| Page::DictionaryPage {
            buf,
            num_values: entries,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        })?;
        let second = write(&[levels, &pack(&indices, entries)].concat(), &|buf| Page::DataPage {
            buf,
            num_values: rows as u32,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
        let metadata = ColumnChunkMetaData::builder(self.schema.column(self.done.len()))
            .set_compression(Compression::SNAPPY)
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
            .set_num_values(rows as i64)
            .set_dictionary_page_offset(Some(first.offset as i64))
            .set_data_page_offset(second.offset as i64)
            .set_total_compressed_size((first.compressed_size + second.compressed_size) as i64)
            .set_total_uncompressed_size((first.uncompressed_size + second.uncompressed_size) as i64)
            .build()?;
        let about = ColumnCloseResult {
            bytes_written: first.bytes_written + second.bytes_written,
            rows_written: rows as u64,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        self.done.push((bytes.into_inner()?.into(), about));
        Ok(())
    }
}

/// The dictionary page, how many entries it has, and each row's entry.
fn dictionary<'t>(keys: &[u32], text: impl Fn(u32) -> &'t str) -> (Vec<u8>, u32, Vec<u32>) {
    let (mut page, mut by_text) = (Vec::new(), HashMap::new());
    let mut by_key = vec![u32::MAX; keys.iter().copied().max().map_or(0, |key| key as usize + 1)];
    let entry = |&key: &u32| {
        if by_key[key as usize] == u32::MAX {
            let next = by_text.len() as u32;
            by_key[key as usize] = *by_text.entry(text(key)).or_insert_with_key(|text| {
                page.extend((text.len() as u32).to_le_bytes());
                page.extend(text.as_bytes());
                next
            });
        }
        by_key[key as usize]
    };
    let indices = keys.iter().map(entry).collect();
    (page, by_text.len() as u32, indices)
}

/// Appends `count` times a value of one byte.
fn repeated_run(page: &mut Vec<u8>, count: usize, value: u8) {
    let mut header = count << 1;
    while header >= 0x80 {
        page.push(header as u8 | 0x80);
        header >>= 7;
    }
    page.extend([header as u8, value]);
}

/// The data page: a width in bits, then one repeated run, or packed runs of whole bytes for Snappy to shrink.
fn pack(indices: &[u32], entries: u32) -> Vec<u8> {
    let width = (entries.max(2) - 1).ilog2() as usize / 8 + 1;
    let mut page = vec![8 * width as u8];
    if entries == 1 {
        repeated_run(&mut page, indices.len(), 0);
        return page;
    }
    // A run counts groups of eight, and its header is one byte up to 63 of them.
    for run in indices.chunks(63 * 8) {
        let groups = run.len().div_ceil(8);
        page.push((groups << 1 | 1) as u8);
        let end = page.len() + groups * 8 * width;
        match width {
            1 => page.extend(run.iter().map(|&index| index as u8)),
            _ => run.iter().for_each(|index| page.extend(&index.to_le_bytes()[..width])),
        }
        page.resize(end, 0);
    }
    page
}
