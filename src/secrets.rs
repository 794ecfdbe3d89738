//! Secrets: where they come from, and taking them out of all that is kept or shown.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::{LazyLock, PoisonError, RwLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use regex::bytes::{Captures, Regex, RegexBuilder};

use crate::credentials::{self, IN_URL, MIN_SECRET_BYTES, encoded_placeholder, placeholder};
use crate::error::Error;
use crate::task::{SecretSpec, Task};
use crate::value::Value;

/// How many temporary secrets, such as renewed tokens, are remembered.
const MAX_TEMPORARY_SECRETS: usize = 64;
const MAX_REGEX_BYTES: usize = 256 << 20;

/// The secrets that are known, each with a pattern that finds it in text.
#[derive(Default)]
pub struct Secrets {
    /// The task's secrets by name, for the templates of requests alone.
    pub values: Value,
    /// The run's salt, which keeps a URL's password from being guessed by its placeholder.
    pub salt: u64,
    named: Vec<Pattern>,
    undeclared: Vec<Pattern>,
    /// Matches where any of `undeclared` does, so that a page without one is searched only once.
    any_undeclared: Option<Regex>,
    temporary: RwLock<VecDeque<Pattern>>,
}

struct Pattern {
    spellings: Regex,
    name: String,
    secret: String,
}

impl Secrets {
    /// Reads the task's secrets from the environment and from files.
    pub fn load(task: &Task) -> Result<Self, Error> {
        let specs = task.constraints.secrets.iter();
        let read = specs.map(|secret| Ok((secret.name.as_str(), read(task, secret)?)));
        let mut values: Vec<(&str, String)> = read.collect::<Result<_, Error>>()?;
        // One secret may hold another.
        values.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        let named = values.iter().map(|(name, value)| {
            Pattern::new(name, value).ok_or_else(|| {
                Error::Usage(format!("the secret {name} is too long to be kept out of evidence"))
            })
        });
        Ok(Self {
            named: named.collect::<Result<_, _>>()?,
            values: Value::map(values.into_iter().map(|(name, value)| (name, value.into()))),
            ..Self::default()
        })
    }

    /// Redacts these named values for good, though no template can name them.
    pub fn add(&mut self, mut credentials: Vec<(String, String)>) {
        // One may hold another.
        credentials.sort_by_key(|(_, secret)| std::cmp::Reverse(secret.len()));
        for (name, secret) in credentials {
            if !self.named.iter().chain(&self.undeclared).any(|known| known.covers(&secret)) {
                self.undeclared.extend(Pattern::new(&name, &secret));
            }
        }
        if self.undeclared.len() > 1 {
            let patterns = self.undeclared.iter().map(|known| known.spellings.to_string());
            self.any_undeclared = any_of(&patterns.collect::<Vec<_>>());
        }
    }

    pub fn add_temporary(&self, name: &str, secret: &str) {
        let mut temporary = self.temporary.write().unwrap_or_else(PoisonError::into_inner);
        if secret.len() >= MIN_SECRET_BYTES && !temporary.iter().any(|known| known.covers(secret)) {
            temporary.truncate(MAX_TEMPORARY_SECRETS);
            if let Some(pattern) = Pattern::new(name, secret) {
                temporary.push_front(pattern);
            }
        }
    }

    /// Changes a placeholder that came from outside, so that it cannot pass for its secret.
    pub fn escape_placeholders<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        static FORGED: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\[secret ").ok());
        match &*FORGED {
            Some(forged) if !self.named.is_empty() => forged.replace_all(bytes, b"[not a secret "),
            _ => Cow::Borrowed(bytes),
        }
    }

    /// What a placeholder stands for, unless several secrets have had its name.
    pub fn value_of(&self, name: &str) -> Option<String> {
        let temporary = self.temporary.read().unwrap_or_else(PoisonError::into_inner);
        let all = self.named.iter().chain(&self.undeclared).chain(temporary.iter());
        let mut named = all.filter(|it| it.name == name);
        let only = named.next()?;
        named.next().is_none().then(|| only.secret.clone())
    }

    pub fn is_empty(&self) -> bool {
        self.undeclared.is_empty() && !self.has_own()
    }

    /// Whether the task declares any, or has been given any by a login or a result.
    pub fn has_own(&self) -> bool {
        !self.named.is_empty()
            || !self.temporary.read().unwrap_or_else(PoisonError::into_inner).is_empty()
    }

    /// Takes out every known secret, and the password of every URL.
    pub fn redact<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        credentials::redact_urls(self.redact_known(bytes.into()))
    }

    /// Takes out the secrets whose values are known.
    pub fn redact_known<'a>(&self, mut bytes: Cow<'a, [u8]>) -> Cow<'a, [u8]> {
        let temporary = self.temporary.read().unwrap_or_else(PoisonError::into_inner);
        let may_hold_undeclared =
            self.any_undeclared.as_ref().is_none_or(|any| any.is_match(&bytes));
        let undeclared = if may_hold_undeclared { &self.undeclared[..] } else { &[] };
        for pattern in self.named.iter().chain(undeclared).chain(temporary.iter()) {
            let replacement = |found: &Captures| pattern.replacement(&found[0]);
            if let Cow::Owned(changed) = pattern.spellings.replace_all(&bytes, replacement) {
                bytes = Cow::Owned(changed);
            }
        }
        bytes
    }

    /// As [`Self::redact`] treats URLs, but those whose passwords differ stay unequal, for checks.
    pub fn redact_urls_apart<'a>(&self, bytes: Cow<'a, [u8]>) -> Cow<'a, [u8]> {
        credentials::replace_passwords(bytes, |password| {
            let hash = blake3::hash(format!("{} {password}", self.salt).as_bytes());
            placeholder(&format!("{IN_URL} {}", &hash.to_hex()[..8]))
        })
    }
}

fn read(task: &Task, SecretSpec { name, file }: &SecretSpec) -> Result<String, Error> {
    let error = |cause: String| Error::Usage(format!("the secret {name} {cause}"));
    let named_file = std::env::var_os(format!("{name}_FILE")).map(std::path::PathBuf::from);
    let file = named_file.or_else(|| Some(task.definition.folder.join(file.as_ref()?)));
    let value = match (std::env::var(name), file) {
        (Ok(value), _) if !value.is_empty() => value,
        (_, Some(path)) => {
            let text = std::fs::read(&path).and_then(|bytes| crate::tables::decode_text(&bytes));
            let text = text.map_err(|cause| {
                error(format!("cannot be read from {}: {cause}", path.display()))
            })?;
            text.trim().to_owned()
        }
        _ => {
            return Err(error(format!(
                "is not set; put it in the environment as {name}, or name its file in {name}_FILE"
            )));
        }
    };
    if value.len() < MIN_SECRET_BYTES {
        return Err(error(format!(
            "has fewer than {MIN_SECRET_BYTES} characters, so it could not be told from other text"
        )));
    }
    Ok(value)
}

impl Pattern {
    fn new(name: &str, secret: &str) -> Option<Self> {
        let mut forms: Vec<String> = vec![secret.chars().map(spellings).collect()];
        forms.extend(base64_forms(secret));
        let spellings = any_of(&forms)?;
        Some(Self { spellings, name: name.to_owned(), secret: secret.to_owned() })
    }

    fn replacement(&self, found: &[u8]) -> String {
        let unescaped = || serde_json::from_slice::<String>(&[b"\"", found, b"\""].concat());
        let is_itself =
            found == self.secret.as_bytes() || unescaped().is_ok_and(|text| text == self.secret);
        if is_itself { placeholder(&self.name) } else { encoded_placeholder(&self.name) }
    }

    fn covers(&self, secret: &str) -> bool {
        self.spellings.find(secret.as_bytes()).is_some_and(|found| found.len() == secret.len())
    }
}

fn any_of(patterns: &[String]) -> Option<Regex> {
    RegexBuilder::new(&patterns.join("|")).size_limit(MAX_REGEX_BYTES).build().ok()
}

/// A character as itself, or escaped for a URL, JSON or HTML. Encoders differ on which they escape.
fn spellings(c: char) -> String {
    if c.is_ascii_alphanumeric() {
        return c.to_string();
    }
    let percent: String = c.to_string().bytes().map(|byte| format!("%(?:25)*{byte:02x}")).collect();
    let json: String =
        c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\+u{unit:04x}")).collect();
    let (code, literal) = (u32::from(c), regex::escape(&c.to_string()));
    let special = match c {
        ' ' => r"|\+",
        '\n' => r"|\\+n",
        '\r' => r"|\\+r",
        '\t' => r"|\\+t",
        '"' => r#"|\\+"|&quot;"#,
        '\'' => r"|\\+'|&apos;",
        '/' => r"|\\+/",
        '\\' => r"|\\{4}|\\{2}",
        '&' => "|&amp;",
        '<' => "|&lt;",
        '>' => "|&gt;",
        _ => "",
    };
    format!("(?:(?i:{percent}|{json}|&#0*{code};|&#x0*{code:x};){special}|{literal})")
}

/// Base64 of the secret at each of three offsets, as it is inside a longer encoded text.
fn base64_forms(secret: &str) -> impl Iterator<Item = String> {
    (0..3).filter_map(move |offset| {
        let encoded =
            BASE64_STANDARD_NO_PAD.encode([&[0; 2][..offset], secret.as_bytes()].concat());
        // The characters at either end depend on the neighbouring bytes too.
        let own = encoded.get((offset * 8).div_ceil(6)..(offset + secret.len()) * 8 / 6)?;
        let pattern = own.chars().map(|c| match c {
            '+' => format!("(?:{}|-)", spellings(c)),
            '/' => format!("(?:{}|_)", spellings(c)),
            _ => c.to_string(),
        });
        (own.len() >= MIN_SECRET_BYTES).then(|| pattern.collect())
    })
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};

    use super::*;

    const SECRET: &str = "s3/cr\"et +é\\k?>?>";

    fn redacted(text: &str) -> String {
        let secrets = Secrets::default();
        secrets.add_temporary("KEY", SECRET);
        String::from_utf8(secrets.redact(text.as_bytes()).into_owned()).unwrap()
    }

    #[test]
    fn every_spelling_is_replaced() {
        let json = serde_json::to_string(SECRET).unwrap();
        let escaped = r#"s3\/cr\"et +\u00e9\\k?\u003e?\u003e"#;
        for itself in [SECRET, &json[1..json.len() - 1], escaped] {
            assert_eq!(redacted(&format!("a={itself}&b")), "a=[secret KEY]&b", "{itself}");
        }
        for spelled in [
            &url::form_urlencoded::byte_serialize(SECRET.as_bytes()).collect::<String>(),
            "s3/cr%22et%20%2b%c3%a9%5Ck%3F%3E%3F%3E",
            r"s3/cr&quot;et +é\k?&gt;?&#62;",
        ] {
            let text = redacted(&format!("a={spelled}&b"));
            assert_eq!(text, "a=[encoded secret KEY]&b", "{spelled}");
        }
    }

    #[test]
    fn base64_is_replaced_wherever_the_secret_starts() {
        for before in ["", "u:", "me:", "user:", "admin:x"] {
            for engine in [BASE64_STANDARD, BASE64_URL_SAFE] {
                let encoded = engine.encode(format!("{before}{SECRET}!"));
                let left = redacted(&encoded).replace("[encoded secret KEY]", "");
                let max_bytes = encoded.len() - SECRET.len() * 4 / 3 + 1;
                assert!(left.len() <= max_bytes, "{encoded} left {left}");
            }
        }
    }
}
