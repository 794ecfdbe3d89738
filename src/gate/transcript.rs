//! What was said in a Claude Code session. The format is not promised, so a line that cannot be
//! read is passed over.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde_json::Value as Json;

use crate::text::shorten;

/// The last word is often only "go ahead", so a few of the latest are taken, and the first.
const LATEST: usize = 4;
const LONGEST: usize = 4000;

pub fn request(transcript: &Path) -> Option<String> {
    let mut said = user_messages(transcript);
    // The program writes its own notices in tags and brackets.
    said.retain(|text| !text.starts_with('<') && !text.starts_with("[Request interrupted"));
    let skipped = 1..said.len().saturating_sub(LATEST);
    let kept = said.iter().enumerate().filter(|(at, _)| !skipped.contains(at));
    let kept: Vec<String> = kept.map(|(_, text)| shorten(text, LONGEST)).collect();
    (!kept.is_empty()).then(|| kept.join("\n\n"))
}

fn user_messages(transcript: &Path) -> Vec<String> {
    let Some(file) = File::open(transcript).ok().filter(|_| transcript.is_file()) else {
        return Vec::new();
    };
    let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
    let entries = lines.filter_map(|line| serde_json::from_slice::<Json>(&line).ok());
    let asides = ["isMeta", "isSidechain", "isCompactSummary"];
    let own = entries
        .filter(|entry| entry["type"] == "user" && asides.iter().all(|flag| entry[flag] != true));
    let texts = own.map(|entry| match &entry["message"]["content"] {
        Json::Array(blocks) => {
            blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
        }
        text => text.as_str().unwrap_or_default().to_owned(),
    });
    texts.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()).collect()
}
