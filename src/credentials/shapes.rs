//! Finds secrets by their shape, or because this process's environment holds them.

use std::sync::LazyLock;

use regex::Regex;

const SIGNED_TOKEN: &str = "a signed token";

const SHAPES: [(&str, &str); 13] = [
    (
        "a private key",
        r"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----([A-Za-z0-9+/=\s]+-----END [A-Z ]+-----)?",
    ),
    ("an AWS access key", r"(?-u:\b)(AKIA|ASIA)[A-Z0-9]{16}(?-u:\b)"),
    ("a GitHub token", r"(?-u:\b)(gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{40,})"),
    ("a GitLab token", r"(?-u:\b)glpat-[A-Za-z0-9_-]{20,}"),
    (
        "a Slack token",
        r"(?-u:\b)xox[abeprs]-[A-Za-z0-9-]{16,}|hooks\.slack\.com/services/T[A-Za-z0-9/]{30,}",
    ),
    (
        "a model provider's key",
        r"(?-u:\b)sk-((ant|proj|svcacct)-[A-Za-z0-9_-]{20,}|[A-Za-z0-9]{32,})",
    ),
    ("a Stripe key", r"(?-u:\b)[sr]k_live_[A-Za-z0-9]{16,}"),
    ("a Google API key", r"(?-u:\b)AIza[A-Za-z0-9_-]{35}"),
    ("a registry's token", r"(?-u:\b)((npm|hf)_[A-Za-z0-9]{34,}|pypi-AgE[A-Za-z0-9_-]{40,})"),
    (SIGNED_TOKEN, r"(?-u:\b)eyJ[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]{20,}"),
    // In these, the group `value` must also not look like a placeholder or a name.
    ("a password in an address", r"://[^\s:/@]+:(?<value>[^\s/@]{6,})@"),
    ("a bearer token", r"Bearer (?<value>[A-Za-z0-9._~+/=-]{20,})"),
    (
        "a password or key",
        r#"(?m)(?i-u:(password|passwd|secret|token|(api|access|secret|private)[_-]?key))["']?[ \t]*(:=|=>|=|:)[ \t]*(["'](?<value>[^\s"']{8,})["']|(?<bare>[A-Za-z0-9+/=_!@#%-]{12,})[ \t\r]*$)"#,
    ),
];

static PATTERNS: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    SHAPES.iter().filter_map(|(what, shape)| Some((*what, Regex::new(shape).ok()?))).collect()
});

/// Finds secrets in text, and masks them.
pub struct Mask {
    /// The credentials in the environment, each after its name.
    known: Vec<(String, String)>,
    shapes: &'static [(&'static str, Regex)],
}

impl Mask {
    pub fn new() -> Self {
        Self { known: super::in_environment(), shapes: &PATTERNS }
    }

    /// Finds only private keys and the tokens of known services, which no password in a test resembles.
    pub fn of_tokens() -> Self {
        let count = PATTERNS.iter().take_while(|(what, _)| *what != SIGNED_TOKEN).count();
        Self { known: Vec::new(), shapes: &PATTERNS[..count] }
    }

    /// What kind of secret a line holds. The secret itself is never repeated.
    pub fn find(&self, line: &str) -> Option<String> {
        let known = self.known.iter().find(|(_, value)| line.contains(value));
        known.map(|(name, _)| format!("the secret {name}")).or_else(|| {
            let holds =
                |shape: &Regex| shape.captures_iter(line).any(|found| secret(&found).is_some());
            self.shapes.iter().find(|(_, shape)| holds(shape)).map(|(what, _)| what.to_string())
        })
    }

    /// Text with its secrets taken out.
    pub fn apply(&self, bytes: &[u8]) -> String {
        let mut text = String::from_utf8_lossy(bytes).into_owned();
        for (name, value) in &self.known {
            text = text.replace(value, &super::placeholder(name));
        }
        self.shapes.iter().fold(text, |text, (_, shape)| {
            let hide = |found: &regex::Captures| match secret(found) {
                Some(secret) => found[0].replace(secret, "[secret]"),
                None => found[0].to_owned(),
            };
            shape.replace_all(&text, hide).into_owned()
        })
    }
}

fn secret<'a>(found: &regex::Captures<'a>) -> Option<&'a str> {
    let Some(value) = found.name("value").or(found.name("bare")).map(|value| value.as_str()) else {
        return found.get(0).map(|whole| whole.as_str());
    };
    let signs = [
        "{",
        "(",
        "xxx",
        "...",
        "example",
        "change",
        "placeholder",
        "your",
        "dummy",
        "fake",
        "test",
    ];
    let is_placeholder = value.starts_with(['$', '<', '%'])
        || signs.iter().any(|sign| value.to_lowercase().contains(sign));
    let is_mixed =
        value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic);
    let is_name = value.contains('_')
        && (value.chars().all(|c| !c.is_lowercase()) || value.chars().all(|c| !c.is_uppercase()))
        && value.chars().filter(char::is_ascii_digit).count() < 4;
    (is_mixed && !is_name && !is_placeholder).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::{Mask, PATTERNS, SHAPES};

    #[test]
    fn secrets_are_found_and_masked_and_their_lookalikes_are_not() {
        assert_eq!(PATTERNS.len(), SHAPES.len());
        let (mask, random) = (Mask { known: Vec::new(), shapes: &PATTERNS }, "Q7RZ2MKV9XWB4HNC");
        for line in [
            "id = AKIA@",
            "ghp_@@@",
            "key: sk-ant-api03-@@",
            "DB_PASSWORD=@",
            "\"apiKey\": \"@\",",
            "Authorization: Bearer @@",
        ] {
            let line = line.replace('@', random);
            assert!(mask.find(&line).is_some(), "{line}");
            assert!(!mask.apply(line.as_bytes()).contains(random), "{line}");
        }
        assert!(mask.find(&format!("postgres://shop:{random}@db.example/shop")).is_some());
        for line in [
            "password = os.environ['PASSWORD']",
            "token: ${{ secrets.TOKEN2 }}",
            "let token = read_oauth2_token",
            "api_key = \"your-key-123456\"",
            "secret = \"OAUTH2_CLIENT_SECRET\"",
            "postgres://user:password@localhost/db",
            "class=\"task-list-item-checkbox-with-a-long-name\"",
        ] {
            assert_eq!(mask.find(line), None, "{line}");
            assert_eq!(mask.apply(line.as_bytes()), line);
        }
    }
}
