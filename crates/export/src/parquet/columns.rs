//! The columns of one row group, encoded in memory in the schema's order.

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

use super::dictionary::{DefinitionLevels, DictionaryColumn};

pub struct EncodedColumn {
    pub bytes: Bytes,
    pub metadata: ColumnCloseResult,
}

pub struct RowGroupEncoder<'a> {
    schema: &'a SchemaDescriptor,
    properties: &'a WriterPropertiesPtr,
    columns: Vec<EncodedColumn>,
}

impl<'a> RowGroupEncoder<'a> {
    pub fn new(schema: &'a SchemaDescriptor, properties: &'a WriterPropertiesPtr) -> Self {
        Self { schema, properties, columns: Vec::new() }
    }

    pub fn finish(self) -> Vec<EncodedColumn> {
        self.columns
    }

    pub fn required<T: DataType>(&mut self, values: impl Iterator<Item = T::T>) -> Result<()> {
        self.add_values::<T>(&values.collect::<Vec<_>>(), None)
    }

    pub fn optional<T: DataType>(&mut self, cells: impl Iterator<Item = Option<T::T>>) -> Result<()> {
        let mut values = Vec::new();
        let definition_level = |cell: Option<T::T>| {
            let Some(value) = cell else { return 0 };
            values.push(value);
            1
        };
        let levels: Vec<_> = cells.map(definition_level).collect();
        self.add_values::<T>(&values, Some(&levels))
    }

    /// A required text column, from a small number for each row that stands for its text.
    pub fn text<'t>(&mut self, keys: &[u32], text: impl Fn(u32) -> &'t str) -> Result<()> {
        self.add_dictionary(keys.len(), &[], &DictionaryColumn::new(keys, text))
    }

    /// The same for an optional column.
    pub fn optional_text<'t>(&mut self, keys: &[u32], text: impl Fn(u32) -> Option<&'t str>) -> Result<()> {
        let has_text: Vec<_> = keys.iter().map(|&key| text(key).is_some()).collect();
        let mut present = Vec::with_capacity(keys.len());
        let mut start = 0;
        let mut levels = DefinitionLevels::default();
        for run in has_text.chunk_by(|a, b| a == b) {
            levels.add(run.len(), run[0]);
            if run[0] {
                present.extend_from_slice(&keys[start..start + run.len()]);
            }
            start += run.len();
        }
        let column = DictionaryColumn::new(&present, |key| text(key).unwrap_or_default());
        self.add_dictionary(keys.len(), &levels.encode(), &column)
    }

    fn add_values<T: DataType>(&mut self, values: &[T::T], levels: Option<&[i16]>) -> Result<()> {
        let mut bytes = TrackedWrite::new(Vec::new());
        let pages = Box::new(SerializedPageWriter::new(&mut bytes));
        let writer =
            get_column_writer(self.schema.column(self.columns.len()), self.properties.clone(), pages);
        let mut writer = get_typed_column_writer::<T>(writer);
        writer.write_batch(values, levels, None)?;
        let metadata = writer.close()?;
        self.columns.push(EncodedColumn { bytes: bytes.into_inner()?.into(), metadata });
        Ok(())
    }

    fn add_dictionary(&mut self, rows: usize, levels: &[u8], column: &DictionaryColumn) -> Result<()> {
        let mut bytes = TrackedWrite::new(Vec::new());
        let mut pages = SerializedPageWriter::new(&mut bytes);
        let page = Page::DictionaryPage {
            buf: compress(&column.dictionary_page)?,
            num_values: column.entries,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        let dictionary = pages.write_page(CompressedPage::new(page, column.dictionary_page.len()))?;
        let data_page = [levels, &column.encode_indices()].concat();
        let page = Page::DataPage {
            buf: compress(&data_page)?,
            num_values: rows as u32,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let data = pages.write_page(CompressedPage::new(page, data_page.len()))?;
        let chunk = ColumnChunkMetaData::builder(self.schema.column(self.columns.len()))
            .set_compression(Compression::SNAPPY)
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
            .set_num_values(rows as i64)
            .set_dictionary_page_offset(Some(dictionary.offset as i64))
            .set_data_page_offset(data.offset as i64)
            .set_total_compressed_size((dictionary.compressed_size + data.compressed_size) as i64)
            .set_total_uncompressed_size((dictionary.uncompressed_size + data.uncompressed_size) as i64)
            .build()?;
        let metadata = ColumnCloseResult {
            bytes_written: dictionary.bytes_written + data.bytes_written,
            rows_written: rows as u64,
            metadata: chunk,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        self.columns.push(EncodedColumn { bytes: bytes.into_inner()?.into(), metadata });
        Ok(())
    }
}

fn compress(page: &[u8]) -> Result<Bytes> {
    Ok(snap::raw::Encoder::new().compress_vec(page)?.into())
}
