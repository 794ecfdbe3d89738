//! The rules in a robots.txt. The crates for this misread an empty `Disallow` and `%7E`.

use percent_encoding::{CONTROLS, percent_encode};
use url::{Position, Url};

/// What one robots.txt says to one robot.
#[derive(Default)]
pub struct Rules {
    paths: Vec<Rule>,
    /// `Crawl-delay`, in seconds.
    pub delay: Option<f32>,
}

struct Rule {
    pattern: String,
    allows: bool,
}

impl Rules {
    /// The groups that name `robot`, or else those for `*`. A line that does not parse is skipped.
    pub fn parse(file: &[u8], robot: &str) -> Self {
        let file = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
        let (mut own, mut general) = (None::<Self>, Self::default());
        let (mut is_own, mut is_general, mut names_go_on) = (false, false, false);
        for line in file.split(|byte| matches!(byte, b'\n' | b'\r')) {
            let line = line.split(|byte| *byte == b'#').next().unwrap_or_default();
            let Some(colon) = line.iter().position(|byte| *byte == b':') else { continue };
            let key = line[..colon].trim_ascii().to_ascii_lowercase();
            let value = percent_encode(line[colon + 1..].trim_ascii(), CONTROLS).to_string();
            if key == b"user-agent" {
                let name = value.split(['/', ' ']).next().unwrap_or_default();
                is_own = (is_own && names_go_on) || name.eq_ignore_ascii_case(robot);
                is_general = (is_general && names_go_on) || name == "*";
                names_go_on = true;
            } else if matches!(&key[..], b"allow" | b"disallow") {
                names_go_on = false;
            }
            if is_own {
                own.get_or_insert_default().add(&key, &value);
            }
            if is_general {
                general.add(&key, &value);
            }
        }
        own.unwrap_or(general)
    }

    fn add(&mut self, key: &[u8], value: &str) {
        match key {
            b"crawl-delay" => self.delay = value.parse().ok().or(self.delay),
            b"allow" | b"disallow" if !value.is_empty() => {
                self.paths.push(Rule { pattern: normalise(value), allows: key == b"allow" });
            }
            _ => {}
        }
    }

    /// The longest rule that matches decides, and `Allow` wins a tie.
    pub fn allow(&self, url: &Url) -> bool {
        let path = normalise(&url[Position::BeforePath..Position::AfterQuery]);
        let matching = self.paths.iter().filter(|rule| matches(&rule.pattern, &path));
        let longest = matching.max_by_key(|rule| (rule.pattern.len(), rule.allows));
        path == "/robots.txt" || longest.is_none_or(|rule| rule.allows)
    }
}

/// One spelling for each byte: plain if it never needs encoding, and otherwise in capitals.
fn normalise(path: &str) -> String {
    let path = path.replace(' ', "%20");
    let mut pieces = path.split('%');
    let mut normal = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let code = piece.split_at_checked(2);
        match code.and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest))) {
            Some((byte, rest)) if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => {
                normal.push(byte.into());
                normal.push_str(rest);
            }
            Some((byte, rest)) => normal += &format!("%{byte:02X}{rest}"),
            None => normal += &format!("%25{piece}"),
        }
    }
    normal
}

/// `*` stands for any text, and a final `$` for the end of the path.
fn matches(pattern: &str, path: &str) -> bool {
    let whole = pattern.strip_suffix('$');
    let mut parts = whole.unwrap_or(pattern).split('*');
    let Some(rest) = path.strip_prefix(parts.next().unwrap_or_default()) else { return false };
    let Some(last) = parts.next_back() else { return whole.is_none() || rest.is_empty() };
    let rest = parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1));
    rest.is_some_and(
        |rest| if whole.is_some() { rest.ends_with(last) } else { rest.contains(last) },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(file: impl AsRef<[u8]>, path: &str) -> bool {
        let url = Url::parse(&format!("https://shop.example{path}")).unwrap();
        Rules::parse(file.as_ref(), "counterfoil").allow(&url)
    }

    #[test]
    fn the_longest_rule_decides() {
        for (rules, path, expected) in [
            ("Disallow:\nDisallow: /", "/p/1", false),
            ("Disallow:", "/p/1", true),
            ("Disallow: /p\nAllow: /p/1", "/p/12", true),
            ("Allow: /p\nDisallow: /p/1", "/p/12", false),
            ("Disallow: /p\nAllow: /p", "/p", true),
            ("Disallow: /%7Ejo", "/~jo/1", false),
            ("Disallow: /~jo", "/%7ejo/1", false),
            ("Disallow: /a%2Fb", "/a/b", true),
            ("Disallow: /café", "/caf%c3%a9", false),
            ("Disallow: /*?*sort=", "/p?a=1&sort=up", false),
            ("Disallow: /*.pdf$", "/a.pdf.pdf", false),
            ("Disallow: /*.pdf$", "/a.pdf?x", true),
            ("Disallow: /$", "/p", true),
            ("Disallow: / # all", "/robots.txt", true),
            ("nonsense\nDisallow: /[(\u{0}\rdisallow : /p", "/p", false),
        ] {
            assert_eq!(allows(format!("User-agent: *\n{rules}"), path), expected, "{rules} {path}");
        }
        assert!(!allows(b"\xEF\xBB\xBFUser-agent: *\nDisallow: /\xE9", "/%E9"));
    }

    #[test]
    fn our_own_groups_replace_the_general_one() {
        let file = "User-agent: *\nDisallow: /\n\nUser-agent: Counterfoil/1\nUser-agent: other\n\
            Disallow: /a\nUser-agent: third\nDisallow: /b\nUser-agent: counterfoil\nDisallow: /c";
        assert_eq!(["/a", "/b", "/c"].map(|path| allows(file, path)), [false, true, false]);
        assert!(allows("User-agent: *\nDisallow: /\nUser-agent: counterfoil\nDisallow:", "/p"));
        assert!(allows("User-agent: counter\nDisallow: /", "/p"));
    }
}
