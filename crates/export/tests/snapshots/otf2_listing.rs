//! Lists the records of a small OTF2 archive. The system tests also have the OTF2 library read ours.

use std::fs;
use std::path::Path;

const CHUNK_HEADER_BYTES: usize = 18;

/// The definitions, then the events of each location.
pub fn list(folder: &Path) -> String {
    let mut listing = String::new();
    let mut strings = Vec::new();
    let mut locations = Vec::new();
    let definitions = fs::read(folder.join("results.def")).unwrap();
    let mut file = Unread(&definitions[CHUNK_HEADER_BYTES..]);
    while !file.is_at_end() {
        let kind = file.byte();
        let mut record = file.record();
        // A letter for each field: a compact number, a byte, or the id of a string.
        let (title, layout) = match kind {
            5 => ("clock", "cccc"),
            10 => {
                assert_eq!(record.compact(), strings.len() as u64);
                strings.push(String::from_utf8(record.0.strip_suffix(b"\0").unwrap().into()).unwrap());
                continue;
            }
            11 => ("attribute", "csbs"),
            12 => ("system node", "cssc"),
            13 => ("location group", "csbcc"),
            14 => {
                locations.push(Unread(record.0).compact());
                ("location", "csbcc")
            }
            15 => ("region", "cssbsccsbbc"),
            19 => ("metric member", "cssbbbbcs"),
            20 => ("metric class", "cbcbb"),
            _ => panic!("a definition of kind {kind}"),
        };
        listing += &format!("{title}{}\n", record.fields(layout, &strings));
        assert!(record.0.is_empty());
    }
    for location in locations {
        let events = fs::read(folder.join(format!("results/{location}.evt"))).unwrap();
        listing += &format!("--- location {location}\n");
        listing += &list_events(Unread(&events[CHUNK_HEADER_BYTES..]), &strings);
    }
    listing
}

fn list_events(mut file: Unread<'_>, strings: &[String]) -> String {
    let mut listing = String::new();
    while !file.is_at_end() {
        listing += &match file.byte() {
            5 => file.number(8).to_string(),
            6 => list_attributes(file.record(), strings),
            12 => format!(" enter {}\n", file.compact()),
            13 => format!(" leave {}\n", file.compact()),
            31 => format!(" metric{}\n", file.record().fields("cbbc", strings)),
            kind => panic!("an event of kind {kind}"),
        };
    }
    listing
}

fn list_attributes(mut record: Unread<'_>, strings: &[String]) -> String {
    let mut attributes = Vec::new();
    for _ in 0..record.compact() {
        let attribute = record.compact();
        let value = match record.byte() {
            4 => record.compact().to_string(),
            8 => (record.compact() as i64).to_string(),
            10 => format!("{:?}", f64::from_bits(record.number(8))),
            _ => format!("{:?}", strings[record.compact() as usize]),
        };
        attributes.push(format!("{attribute}={value}"));
    }
    format!(" [{}]", attributes.join(" "))
}

struct Unread<'a>(&'a [u8]);

impl<'a> Unread<'a> {
    fn is_at_end(&self) -> bool {
        self.0 == [2, 1]
    }

    fn take(&mut self, count: usize) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(count);
        self.0 = rest;
        taken
    }

    fn byte(&mut self) -> u8 {
        self.take(1)[0]
    }

    fn number(&mut self, width: usize) -> u64 {
        self.take(width).iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
    }

    fn compact(&mut self) -> u64 {
        match self.byte() {
            0xFF => u64::MAX,
            width => self.number(width.into()),
        }
    }

    fn record(&mut self) -> Self {
        let length = self.byte();
        Self(self.take(length.into()))
    }

    fn fields(&mut self, layout: &str, strings: &[String]) -> String {
        let field = |letter| match letter {
            'b' => format!(" {}", self.byte()),
            'c' => format!(" {}", self.compact() as i64),
            _ => format!(" {:?}", strings[self.compact() as usize]),
        };
        layout.chars().map(field).collect()
    }
}
