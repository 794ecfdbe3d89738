//! Whether a cited file or page is there, and says what it is quoted as saying.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use futures_util::future::join_all;
use icu_normalizer::ComposingNormalizerBorrowed;
use reqwest::header::CONTENT_TYPE;
use url::Url;

use super::statement::Citation;
use super::vague_text::quoted;
use crate::html;
use crate::net::{describe, read_body};
use crate::text::one_line;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BYTES: usize = 32 << 20;
const MAX_CONCURRENT: usize = 8;

/// For each source, what was confirmed, or what is wrong and how to fix it.
pub async fn examine(root: &Path, sources: &[Citation]) -> Vec<Result<String, String>> {
    let mut results = Vec::new();
    for batch in sources.chunks(MAX_CONCURRENT) {
        results.extend(join_all(batch.iter().map(|source| examine_one(root, source))).await);
    }
    results
}

async fn examine_one(root: &Path, Citation { place, quote }: &Citation) -> Result<String, String> {
    let url = Url::parse(place).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let (read, verb) = match url {
        Some(url) => (fetch(url).await, "answers"),
        None if place.is_empty() => return Err("A source is empty. Name a path or a URL.".into()),
        None => (read_file(&root.join(place), quote.is_some()), "exists"),
    };
    let readings = read.map_err(|cause| format!("{place} {cause}. Correct it, or take it out."))?;
    match quote {
        None => Ok(format!("{place} {verb}")),
        // Bytes that could not be decoded became this character, and say nothing.
        Some(quote) if quote.contains(char::REPLACEMENT_CHARACTER) => Err(format!(
            "The quote from {place} has a character that could not be decoded. Quote other words."
        )),
        Some(quote) if readings.iter().any(|text| normalise(text).contains(&normalise(quote))) => {
            Ok(format!("{place} says {}", quoted(quote, 80)))
        }
        Some(quote) => {
            Err(format!("{place} does not say {}. Copy its words exactly.", quoted(quote, 80)))
        }
    }
}

/// A file as it is written and, if it is a page, as it shows.
fn read_file(path: &Path, is_quoted: bool) -> Result<Vec<String>, String> {
    if !path.exists() {
        return Err("does not exist".to_owned());
    } else if !is_quoted || !path.is_file() {
        return Ok(Vec::new());
    }
    let mut bytes = Vec::new();
    let file = File::open(path).map(|file| file.take(MAX_BYTES as u64));
    let read = file.and_then(|mut file| file.read_to_end(&mut bytes));
    read.map_err(|cause| format!("cannot be read: {cause}"))?;
    let is_page = path.extension().is_some_and(|it| it == "html" || it == "htm");
    let text = html::decode(&bytes, Some(if is_page { "text/html" } else { "text/plain" }))
        .text
        .into_owned();
    Ok(is_page.then(|| visible_text(&text)).flatten().into_iter().chain([text]).collect())
}

async fn fetch(url: Url) -> Result<Vec<String>, String> {
    let no_answer = |error: reqwest::Error| format!("does not answer: {}", describe(&error));
    let agent = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));
    let client = reqwest::Client::builder().user_agent(agent).timeout(TIMEOUT).build();
    let reply = client.map_err(no_answer)?.get(url).send().await.map_err(no_answer)?;
    if !reply.status().is_success() {
        return Err(format!("answers {}", reply.status()));
    }
    let kind = reply.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    let kind = kind.map(str::to_lowercase);
    let (bytes, _) = read_body(reply, MAX_BYTES).await.map_err(no_answer)?;
    let text = html::decode(&bytes, kind.as_deref()).text.into_owned();
    let is_page = kind.is_some_and(|kind| kind.contains("html"));
    Ok(if is_page { visible_text(&text) } else { Some(text) }.into_iter().collect())
}

fn visible_text(html: &str) -> Option<String> {
    let document = html::parse(html).ok()?;
    document.select("script, style, template").remove();
    Some(document.formatted_text().to_string())
}

/// Line breaks, the shapes of quotation marks and the encoding of accents are ignored.
fn normalise(text: &str) -> String {
    let text = ComposingNormalizerBorrowed::new_nfc().normalize(text);
    let text = text.replace(['‘', '’'], "'").replace(['“', '”'], "\"");
    one_line(&text)
}
