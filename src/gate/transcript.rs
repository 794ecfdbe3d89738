//! What was said in a Claude Code session. The format is not promised, so a line that cannot be
//! read is skipped.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde_json::Value as Json;

use crate::text::shorten;

/// The last message is often only "go ahead", so this many of the latest are taken, and the first.
const LATEST_MESSAGES: usize = 4;
const MAX_MESSAGE_CHARS: usize = 4000;

pub fn request(transcript: &Path) -> Option<String> {
    let mut messages = user_messages(transcript);
    // The program writes its own notices in tags and brackets.
    messages.retain(|text| !text.starts_with('<') && !text.starts_with("[Request interrupted"));
    let skipped = 1..messages.len().saturating_sub(LATEST_MESSAGES);
    let kept = messages.iter().enumerate().filter(|(at, _)| !skipped.contains(at));
    let kept: Vec<String> = kept.map(|(_, text)| shorten(text, MAX_MESSAGE_CHARS)).collect();
    (!kept.is_empty()).then(|| kept.join("\n\n"))
}

fn user_messages(transcript: &Path) -> Vec<String> {
    let Ok(file) = File::open(transcript) else { return Vec::new() };
    if !transcript.is_file() {
        return Vec::new();
    }
    let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
    let entries = lines.filter_map(|line| serde_json::from_slice::<Json>(&line).ok());
    let flags = ["isMeta", "isSidechain", "isCompactSummary"];
    let own = entries
        .filter(|entry| entry["type"] == "user" && flags.iter().all(|flag| entry[flag] != true));
    let texts = own.map(|entry| match &entry["message"]["content"] {
        Json::Array(blocks) => {
            blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
        }
        text => text.as_str().unwrap_or_default().to_owned(),
    });
    texts.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()).collect()
}
