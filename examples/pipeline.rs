//! Indexes generated documents on several threads. See where the time goes with
//!
//! ```text
//! RANGEMARK=summary cargo run --release --example pipeline
//! ```

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

use rangemark::{Domain, Task, counter, mark, range, scope, task, traced};

const DOCUMENTS: u64 = 120;
const WORKERS: usize = 3;

static INDEX: Domain = Domain::new("index");

struct Document {
    text: String,
    /// From the moment it is written to the moment it is indexed, whichever threads do that.
    journey: Task,
}

#[derive(Default)]
struct Index {
    counts: HashMap<String, u64>,
}

#[traced(domain = INDEX)]
impl Index {
    #[traced(args(words = counts.len()))]
    fn merge(&mut self, counts: HashMap<&str, u64>) {
        for (word, count) in counts {
            *self.counts.entry(word.to_owned()).or_default() += count;
        }
    }

    fn commonest(&self) -> Option<(&String, &u64)> {
        self.counts.iter().max_by_key(|&(word, count)| (count, word))
    }
}

/// Every twentieth document is ten times as long, which shows in the table's p99.
#[traced(args(id))]
fn generate(id: u64) -> String {
    const SYLLABLES: [&str; 8] = ["ka", "lo", "mi", "ra", "su", "te", "no", "vi"];
    let words = if id % 20 == 0 { 20_000 } else { 2_000 };
    let mut state = id;
    let mut random = |below: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % below
    };
    let mut text = String::new();
    for _ in 0..words {
        for _ in 0..=random(3) {
            text.push_str(SYLLABLES[random(SYLLABLES.len())]);
        }
        text.push(' ');
    }
    text
}

#[traced]
fn count_words(text: &str) -> HashMap<&str, u64> {
    let words: Vec<&str> = {
        scope!("split");
        text.split_whitespace().collect()
    };
    let mut counts = HashMap::new();
    for word in words {
        *counts.entry(word).or_default() += 1;
    }
    counts
}

fn work(queue: &Mutex<Receiver<Document>>, index: &Mutex<Index>) {
    loop {
        let waiting = range("wait");
        let Ok(document) = queue.lock().unwrap().recv() else { return };
        drop(waiting);

        let _working = document.journey.enter();
        let counts = count_words(&document.text);
        let mut index = index.lock().unwrap();
        index.merge(counts);
        counter("distinct words", index.counts.len());
    }
}

fn main() {
    let (sender, receiver) = sync_channel(4);
    let (queue, index) = (Mutex::new(receiver), Mutex::new(Index::default()));
    thread::scope(|threads| {
        for worker in 0..WORKERS {
            let builder = thread::Builder::new().name(format!("worker-{worker}"));
            builder.spawn_scoped(threads, || work(&queue, &index)).expect("a thread");
        }
        for id in 0..DOCUMENTS {
            let journey = task!("document", id = id);
            sender.send(Document { text: generate(id), journey }).expect("a worker");
        }
        drop(sender);
        mark("all queued");
    });
    let index = index.into_inner().unwrap();
    let (word, count) = index.commonest().expect("some words");
    println!("{DOCUMENTS} documents, {} distinct words; `{word}` occurs {count} times", index.counts.len());
}
