//! Credentials that a task does not declare, which are known by their names.

mod placeholder;
mod shapes;
mod url_password;

pub use self::placeholder::{
    IN_URL, MIN_SECRET_BYTES, encoded_placeholder, holds_placeholder, placeholder,
};
pub use self::shapes::Mask;
pub use self::url_password::{passwords, redact_urls, replace_passwords, without_url_passwords};
use crate::error::Error;

/// The endings of names that hold a password, which a person chose and which may be short.
const PASSWORD_NAMES: [&str; 6] = ["password", "passwd", "passphrase", "_pass", "_pwd", "secret"];
/// The endings of names that hold any other credential.
const TOKEN_NAMES: [&str; 6] =
    ["authorization", "cookie", "credentials", "token", "apikey", "_key"];
/// These end in the same way, and hold none.
const ORDINARY_NAMES: [&str; 7] = [
    "cache_key",
    "foreign_key",
    "idempotency_key",
    "page_token",
    "partition_key",
    "public_key",
    "sort_key",
];
const ORDINARY_VALUES: [&str; 4] = ["true", "false", "none", "null"];

/// A shorter value, such as a local server's stand-in key, would be found in ordinary text.
const MIN_DISTINCT_BYTES: usize = 12;
/// The same for a password that has both letters and digits.
const MIN_PASSWORD_BYTES: usize = 8;
/// From this length, base64 that begins with a slash is not taken for a path.
const MIN_BASE64_KEY_BYTES: usize = 32;

/// Whether the name of a header or a variable says that it holds a credential.
pub fn is_credential(name: &str) -> bool {
    let is_token = ends_in(name, &TOKEN_NAMES) && !ends_in(name, &ORDINARY_NAMES);
    is_token || ends_in(name, &PASSWORD_NAMES)
}

fn ends_in(name: &str, endings: &[&str]) -> bool {
    let name = name.to_lowercase().replace('-', "_");
    endings.iter().any(|ending| name.ends_with(ending))
}

/// Whether a token can be looked for in any text, without being found there by chance.
pub fn is_distinct(token: &str) -> bool {
    token.len() >= MIN_DISTINCT_BYTES
}

/// As [`is_distinct`], for a password.
pub fn is_distinct_password(password: &str) -> bool {
    let has_digit = password.contains(|c: char| c.is_ascii_digit());
    let has_letter = password.contains(char::is_alphabetic);
    is_distinct(password) || (password.len() >= MIN_PASSWORD_BYTES && has_digit && has_letter)
}

fn is_path(value: &str) -> bool {
    let is_base64_key = value.len() >= MIN_BASE64_KEY_BYTES
        && value.chars().all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c))
        && value.contains(char::is_uppercase);
    let has_extension = value.rsplit_once('.').is_some_and(|(_, extension)| {
        (2..=4).contains(&extension.len()) && extension.bytes().all(|c| c.is_ascii_lowercase())
    });
    let starts_as_path = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start));
    (starts_as_path && !is_base64_key) || (has_extension && value.contains('/'))
}

/// Whether a value with this name is a credential that can be looked for in any text.
pub fn is_distinct_credential(name: &str, value: &str) -> bool {
    if !is_credential(name) || is_path(value) {
        return false;
    }
    if ends_in(name, &PASSWORD_NAMES) { is_distinct_password(value) } else { is_distinct(value) }
}

/// The credentials in a variable that can be looked for in any text, each with a name to show.
pub fn in_variable(name: &str, value: &str) -> Vec<(String, String)> {
    let value = value.trim();
    let mut found = Vec::new();
    if is_distinct_credential(name, value) {
        found.push((name.to_owned(), value.to_owned()));
    }
    for password in passwords(value).into_iter().chain(url_password::unescaped(value)) {
        if is_distinct_password(&password) {
            found.push((format!("in {name}"), password));
        }
    }
    found
}

/// The credentials in this process's environment. One may hold another, so the longest is first.
pub fn in_environment() -> Vec<(String, String)> {
    let mut found = Vec::new();
    for (name, value) in std::env::vars_os() {
        if let (Some(name), Some(value)) = (name.to_str(), value.to_str()) {
            found.extend(in_variable(name, value));
        }
    }
    found.sort_by_key(|(name, value)| (std::cmp::Reverse(value.len()), name.clone()));
    found
}

/// Refuses a task's variable that holds a credential, since a run stores its variables to resume.
pub fn ensure_no_credential(name: &str, value: &str) -> Result<(), Error> {
    let value = value.trim();
    let is_password = ends_in(name, &PASSWORD_NAMES)
        && value.len() >= MIN_SECRET_BYTES
        && !is_path(value)
        && !ORDINARY_VALUES.contains(&value.to_lowercase().as_str());
    let (fault, otherwise) = if !passwords(value).is_empty() {
        ("holds a URL with a password", "For a proxy, set HTTPS_PROXY and HTTP_PROXY instead.")
    } else if is_password || is_distinct_credential(name, value) {
        ("is named like a credential", "If it is no credential, give it another name.")
    } else {
        return Ok(());
    };
    let secret = name.to_uppercase().replace('-', "_");
    Err(Error::Usage(format!(
        "the variable `{name}` {fault}, and a run stores and shows its variables as they are.\n\
         Put the value in the environment as {secret}, add secrets = [\"{secret}\"] to \
         [constraints], and write {{{{ secrets.{secret} }}}} where the task uses it.\n{otherwise}"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_needs_both_its_name_and_a_value_that_is_not_ordinary() {
        for (name, value) in [
            ("GITHUB_TOKEN", "q7rz2mkv9xwb"),
            ("npm_config__authToken", "q7rz2mkv9xwb"),
            ("STRIPE_KEY", "q7rz2mkv9xwb"),
            ("PGPASSWORD", "hunter22"),
            ("AWS_SECRET_ACCESS_KEY", "/q7Rz2mKv9xWb4hNc/q7Rz2mKv9xWb4hNc+q7Rz2"),
        ] {
            assert_eq!(in_variable(name, value), [(name.to_owned(), value.to_owned())]);
        }
        for (name, value) in [
            ("PGPASSWORD", "postgres"),
            ("USE_TOKEN", "true"),
            ("TLS_KEY", "/etc/ssl/private/shop.pem"),
            ("SSH_KEY", "~/.ssh/id_ed25519"),
            ("S3_KEY", "reports/2024/jan.csv"),
            ("SORT_KEY", "created_at_descending"),
            ("OLDPWD", "relative-folder-2024"),
            ("DATABASE_URL", "postgres://postgres:postgres@db/shop"),
        ] {
            assert_eq!(in_variable(name, value), [], "{name}");
        }
    }

    #[test]
    fn the_password_of_a_url_is_found_as_the_server_gets_it() {
        let found = in_variable("DATABASE_URL", "postgres://shop:q7rz%2F2mkv9xwb@db/shop");
        assert_eq!(found[0], ("in DATABASE_URL".to_owned(), "q7rz/2mkv9xwb".to_owned()));
        for (url, password) in [
            ("postgresql://db/shop?user=ann&password=q7rz2mkv9xwb&ssl=on", "q7rz2mkv9xwb"),
            ("mysql://root:q7#rz2mkv9xwb@db/shop", "q7#rz2mkv9xwb"),
            ("https://bob:q7/rz2mkv9xwb@shop.example/", "q7/rz2mkv9xwb"),
        ] {
            assert_eq!(in_variable("URL", url), [("in URL".to_owned(), password.to_owned())]);
        }
        assert_eq!(in_variable("URL", "https://shop.example:8443/users/ann@example.com"), []);
    }
}
