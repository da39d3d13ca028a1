//! Writes a trace file with made-up times, from the JSON on stdin. `kit/synthetic.py` makes that.

use std::io;

use rangemark_trace::writer::{Anchor, Field, Header, Step, TraceWriter};
use rangemark_trace::{Kind, Source, Value};
use serde_json::Value as Json;

fn main() -> io::Result<()> {
    let script: Json = serde_json::from_reader(io::stdin().lock())?;
    let host = text(&script["host"]).as_bytes();
    let boot = host.iter().fold(1_u64, |hash, &byte| hash.wrapping_mul(31) + u64::from(byte));
    let (pid, rank) = (number(&script["pid"]) as u32, script["rank"].as_u64().map(|rank| rank as u32));
    let process = boot ^ u64::from(pid) << 32;
    // In format 1, device work needs nothing but labels and arguments.
    let header = Header {
        is_format_1: true,
        process,
        boot,
        pid,
        rank,
        host,
        program: b"made-up",
        ..Header::default()
    };
    let anchor = Anchor { tick: 1, boot_ns: 1, raw_ns: 1, real_ns: number(&script["booted"]) + 1 };
    let mut writer = TraceWriter::create(text(&script["path"]).as_ref(), &header, Some(anchor))?;
    for (steps, tid) in list(&script["threads"]).iter().zip(pid..) {
        let thread = writer.thread(tid, &format!("thread-{}", tid - pid));
        for json in list(steps) {
            let (step, fields) = (step(&mut writer, json)?, fields(&mut writer, json)?);
            writer.step(thread, number(&json["ns"]), step, &fields)?;
        }
    }
    writer.finish()
}

fn step(writer: &mut TraceWriter, json: &Json) -> io::Result<Step> {
    let kind = || *Kind::ALL.iter().find(|kind| json["kind"] == kind.as_str()).expect("a kind");
    let mut name = || {
        let source = Source::ALL.iter().find(|source| json["source"] == source.as_str()).expect("a source");
        writer.name(*source, text(&json["domain"]), text(&json["name"]).as_bytes())
    };
    Ok(match text(&json["step"]) {
        "begin" => Step::Begin(name()?),
        "end" => Step::End(number(&json["newer"]) as usize),
        "instant" => Step::Instant(kind(), name()?),
        "open" => Step::Open(kind(), name()?, number(&json["key"])),
        _ => Step::Close(number(&json["key"])),
    })
}

fn fields(writer: &mut TraceWriter, json: &Json) -> io::Result<Vec<Field>> {
    let field = |(key, json): (&String, &Json)| {
        Ok(match key.as_str() {
            "start_" => Field::Start(number(json)),
            "end_" => Field::End(number(json)),
            "device" => Field::Device(writer.label(text(json))?),
            "queue" => Field::Queue(writer.label(text(json))?),
            "result" => Field::Result(value(json)),
            "task" => Field::Task(number(json)),
            "value" => Field::Value(value(json)),
            key => Field::Arg(writer.label(key)?, value(json)),
        })
    };
    json["fields"].as_object().into_iter().flatten().map(field).collect()
}

fn value(json: &Json) -> Value {
    let number =
        json.as_i64().map(Value::Int).or(json.as_u64().map(Value::Uint)).or(json.as_f64().map(Value::Float));
    number.or(json.as_bool().map(Value::Bool)).unwrap_or_else(|| Value::Text(text(json).into()))
}

fn text(json: &Json) -> &str {
    json.as_str().expect("text")
}

fn number(json: &Json) -> u64 {
    json.as_u64().expect("a number")
}

fn list(json: &Json) -> &[Json] {
    json.as_array().expect("a list")
}
