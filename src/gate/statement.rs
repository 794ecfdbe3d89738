//! `.verify.json`: what the author of a change says of it.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use serde_json::{Map, Value as Json};

use crate::error::Error;
use crate::hash::Hash;
use crate::tables;

pub const FILE: &str = ".verify.json";
const MAX_BYTES: u64 = 1 << 20;
const FIELDS: [&str; 7] =
    ["intent", "artifacts", "commands", "diff_reviewed_by", "sources", "rollback", "stop"];
pub const EXAMPLE: &str = r#"{
  "intent": "What was asked, in your own words",
  "artifacts": ["path/of/each/file/that/you/changed"],
  "commands": [{ "cmd": "a command that you ran through `counterfoil exec --`", "exit": 0 }],
  "diff_reviewed_by": "Who read the diff",
  "sources": [{ "path": "a/file/that/you/relied/on", "quote": "its words" }],
  "rollback": "The command or steps that take it back",
  "stop": "The condition that makes this finished"
}"#;

/// A field's value, or what is wrong with it. One bad field does not hide the others.
pub type Field<T> = Result<T, String>;

/// The fields of `.verify.json`.
#[derive(Debug, PartialEq)]
pub struct Statement {
    pub intent: Field<String>,
    pub artifacts: Field<Vec<String>>,
    pub commands: Field<Vec<CommandClaim>>,
    pub diff_reviewed_by: Field<String>,
    pub sources: Field<Vec<Citation>>,
    pub rollback: Field<String>,
    pub stop: Field<String>,
    /// Changed files that are kept out of the commit on purpose.
    pub left_out: Field<Vec<String>>,
}

/// A command that the author claims to have run, and its exit code.
#[derive(Debug, PartialEq)]
pub struct CommandClaim {
    pub cmd: String,
    pub exit: i64,
}

/// A file or page that the author relied on.
#[derive(Debug, PartialEq)]
pub struct Citation {
    /// A path or a URL.
    pub place: String,
    pub quote: Option<String>,
}

/// Tells one writing of a statement's file from the next, even of the same words.
pub fn version(path: &Path) -> Option<Hash> {
    let written = path.metadata().and_then(|about| about.modified()).ok()?;
    Some(Hash::of(format!("{} {written:?}", Hash::of_file(path).ok()?).as_bytes()))
}

impl Statement {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let (name, mut bytes) = (path.display(), Vec::new());
        match File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
            Ok(length) if length as u64 > MAX_BYTES => {
                Err(format!("{name} is over the limit of 1 MiB"))
            }
            Ok(_) => Self::parse(&bytes).map_err(|cause| format!("{name} {cause}")),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Err(format!(
                "there is no {name}. Run your checks through `counterfoil exec -- COMMAND`, \
                 and write that file like this:\n{EXAMPLE}"
            )),
            Err(cause) => Err(format!("cannot read {name}: {cause}")),
        }
        .map_err(Error::Usage)
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let decoded =
            tables::decode_text(bytes).map_err(|cause| format!("cannot be read: {cause}"))?;
        let json =
            serde_json::from_str(&decoded).map_err(|it| format!("is not valid JSON: {it}"))?;
        let Json::Object(fields) = json else {
            return Err(format!("must hold one object, like this:\n{EXAMPLE}"));
        };
        let field = |name| required(&fields, name);
        let text_field = |name| text(field(name)?, name);
        Ok(Self {
            intent: text_field("intent"),
            artifacts: field("artifacts").and_then(|json| list(json, "artifacts", text)),
            commands: field("commands").and_then(|json| list(json, "commands", command_claim)),
            diff_reviewed_by: text_field("diff_reviewed_by"),
            sources: field("sources").and_then(|json| list(json, "sources", source)),
            rollback: text_field("rollback"),
            stop: text_field("stop"),
            left_out: fields
                .get("left_out")
                .map_or(Ok(Vec::new()), |json| list(json, "left_out", text)),
        })
    }
}

fn required<'a>(fields: &'a Map<String, Json>, name: &str) -> Field<&'a Json> {
    fields.get(name).filter(|json| !json.is_null()).ok_or_else(|| {
        let mut unknown = fields.keys().filter(|key| !FIELDS.contains(&key.as_str()));
        match unknown.find(|key| strsim::damerau_levenshtein(&key.to_lowercase(), name) <= 3) {
            Some(typo) => format!("The field `{name}` is missing. Rename `{typo}` to it."),
            None => format!("The field `{name}` is missing. Add it."),
        }
    })
}

fn text(json: &Json, name: &str) -> Field<String> {
    let text = json.as_str().ok_or_else(|| format!("`{name}` must be text in quotes."))?;
    Ok(text.trim().to_owned())
}

fn list<T>(json: &Json, name: &str, read: impl Fn(&Json, &str) -> Field<T>) -> Field<Vec<T>> {
    let elements = json.as_array().ok_or_else(|| format!("`{name}` must be a list in [ ]."))?;
    elements.iter().enumerate().map(|(at, json)| read(json, &format!("{name}[{at}]"))).collect()
}

fn command_claim(json: &Json, name: &str) -> Field<CommandClaim> {
    let cmd = json["cmd"].as_str().map(str::trim).filter(|cmd| !cmd.is_empty());
    let (cmd, exit) = cmd.zip(json["exit"].as_i64()).ok_or_else(|| {
        format!(r#"`{name}` needs a `cmd` and a whole number `exit`, as in {{"cmd": "cargo test", "exit": 0}}."#)
    })?;
    Ok(CommandClaim { cmd: cmd.to_owned(), exit })
}

fn source(json: &Json, name: &str) -> Field<Citation> {
    let Json::Object(fields) = json else {
        return text(json, name).map(|place| Citation { place, quote: None });
    };
    // A misspelled `quote` must not leave the quote unchecked.
    let places: Vec<_> = fields.iter().filter(|(key, _)| *key != "quote").collect();
    match places.as_slice() {
        [(key, place)] if matches!(key.as_str(), "path" | "url" | "source") => Ok(Citation {
            place: text(place, &format!("{name}.{key}"))?,
            quote: match &json["quote"] {
                Json::Null => None,
                quote => Some(text(quote, &format!("{name}.quote"))?).filter(|it| !it.is_empty()),
            },
        }),
        _ => Err(format!(
            "`{name}` must have a `path` or a `url`, may have a `quote`, and nothing else."
        )),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::{EXAMPLE, FIELDS, Statement};

    fn sound(statement: &Statement) -> [bool; 7] {
        let Statement {
            intent,
            artifacts,
            commands,
            diff_reviewed_by,
            sources,
            rollback,
            stop,
            ..
        } = statement;
        [
            intent.is_ok(),
            artifacts.is_ok(),
            commands.is_ok(),
            diff_reviewed_by.is_ok(),
            sources.is_ok(),
            rollback.is_ok(),
            stop.is_ok(),
        ]
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let clean = Statement::parse(EXAMPLE.as_bytes()).unwrap();
        assert_eq!(sound(&clean), [true; 7]);
        let windows = format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n"));
        let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [windows.as_bytes(), &wide] {
            assert_eq!(Statement::parse(bytes).unwrap(), clean);
        }
    }

    #[test]
    fn a_missing_or_mistyped_field_spoils_itself_and_no_other() {
        let wrong = [
            json!(null),
            json!(true),
            json!(0),
            json!({}),
            json!([[]]),
            json!([{ "cmd": "a", "exit": "0" }]),
        ];
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut json: Json = serde_json::from_str(EXAMPLE).unwrap();
            let kept = FIELDS.map(|name| {
                match random.u8(..4) {
                    0 => drop(json.as_object_mut().unwrap().remove(name)),
                    1 => json[name] = random.choice(&wrong).unwrap().clone(),
                    _ => return true,
                }
                false
            });
            let statement = Statement::parse(json.to_string().as_bytes()).unwrap();
            assert_eq!(sound(&statement), kept, "seed {seed}: {json}");
        }
    }
}
