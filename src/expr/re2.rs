//! Patterns in RE2's syntax, which CEL prescribes, rewritten for the `regex` crate.
//!
//! The crate reads much of the same text differently: its `\d`, `\w`, `\s` and `\b` take in all of
//! Unicode, `\<` is an assertion, and `&&`, `--`, `~~` and `[` are operators within a class.

use regex::{Regex, RegexBuilder};

/// Sizes of compiled patterns.
const USUAL_BYTES: usize = 32 << 10;
const LARGEST_BYTES: usize = 10 << 20;

const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct",
    "space", "upper", "word", "xdigit",
];

/// Compiles a pattern, or says what is wrong with it.
pub fn compile(pattern: &str) -> Result<Regex, String> {
    compile_within(pattern, LARGEST_BYTES)
}

/// About how many times the work of a usual pattern it takes to compile and run this one.
pub fn size_class(pattern: &str) -> usize {
    let fits = |times: &usize| compile_within(pattern, times * USUAL_BYTES).is_ok();
    [1, 16].into_iter().find(fits).unwrap_or(LARGEST_BYTES / USUAL_BYTES) + pattern.len() / 64
}

fn compile_within(pattern: &str, bytes: usize) -> Result<Regex, String> {
    let mut rewriter = Rewriter { rest: pattern, output: String::new() };
    rewriter.pattern()?;
    RegexBuilder::new(&rewriter.output).size_limit(bytes).build().map_err(|error| {
        // The lines before the last show the rewritten pattern, which the user never saw.
        let message = error.to_string();
        message.lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
    })
}

/// The part of a pattern that is still to be read, and the rewriting of what came before.
struct Rewriter<'a> {
    rest: &'a str,
    output: String,
}

impl<'a> Rewriter<'a> {
    fn pattern(&mut self) -> Result<(), String> {
        while !self.rest.is_empty() {
            if let Some(class) = self.named_class()? {
                self.output.push_str(&class);
                continue;
            }
            match self.next()? {
                '\\' => self.escape()?,
                '[' => self.class()?,
                '(' => self.group()?,
                '{' => self.repetition(),
                other => self.output.push(other),
            }
        }
        Ok(())
    }

    /// What follows a backslash outside a class.
    fn escape(&mut self) -> Result<(), String> {
        if self.take("Q") {
            let (text, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            self.rest = rest;
            self.output.push_str(&regex::escape(text));
            return Ok(());
        }
        let assertions = [("b", r"(?-u:\b)"), ("B", r"(?-u:\B)"), ("A", r"\A"), ("z", r"\z")];
        match assertions.into_iter().find(|(letter, _)| self.take(letter)) {
            Some((_, assertion)) => self.output.push_str(assertion),
            None => {
                let c = self.escaped_char()?;
                self.literal(c);
            }
        }
        Ok(())
    }

    /// What follows `(`.
    fn group(&mut self) -> Result<(), String> {
        self.output.push('(');
        if !self.take("?") {
            return Ok(());
        }
        if self.take("P<") || self.take("<") {
            // Nothing reads the name, and the crate allows fewer than RE2 does.
            let name = self.take_while(|c| c.is_alphanumeric() || c == '_');
            if !name.is_empty() && self.take(">") {
                return Ok(());
            }
        } else {
            let flags = self.take_while(|c| "imsU-".contains(c));
            if self.rest.starts_with([':', ')']) {
                self.output.push('?');
                self.output.push_str(flags);
                return Ok(());
            }
        }
        Err("RE2 has no look-around, and only the flags i, m, s and U".to_owned())
    }

    /// What follows `{`, which is an ordinary character unless it begins `{n}`, `{n,}` or `{n,m}`.
    fn repetition(&mut self) {
        let is_count = |text: &str| {
            let is_digits = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
            is_digits && (text == "0" || !text.starts_with('0'))
        };
        let after = self.rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
        let counts = &self.rest[..self.rest.len() - after.len()];
        let (min, max) = counts.split_once(',').unwrap_or((counts, ""));
        if after.starts_with('}') && is_count(min) && (max.is_empty() || is_count(max)) {
            self.output.push('{');
        } else {
            self.literal('{');
        }
    }

    /// What follows `[`.
    fn class(&mut self) -> Result<(), String> {
        self.output.push('[');
        if self.take("^") {
            self.output.push('^');
        }
        // A `]` that comes first is a member.
        self.class_member()?;
        while !self.take("]") {
            self.class_member()?;
        }
        self.output.push(']');
        Ok(())
    }

    fn class_member(&mut self) -> Result<(), String> {
        if let Some((name, rest)) = self.rest.strip_prefix("[:").and_then(|it| it.split_once(":]"))
        {
            if !POSIX_CLASSES.contains(&name.strip_prefix('^').unwrap_or(name)) {
                return Err(format!("there is no class [:{name}:]"));
            }
            self.rest = rest;
            self.output.push_str(&format!("[:{name}:]"));
        } else if let Some(class) = self.named_class()? {
            self.output.push_str(&class);
        } else {
            self.class_char()?;
            if !self.rest.starts_with("-]") && self.take("-") {
                self.output.push('-');
                self.class_char()?;
            }
        }
        Ok(())
    }

    fn class_char(&mut self) -> Result<(), String> {
        let c = match self.next().map_err(|_| "a [ is never closed")? {
            '\\' => self.escaped_char()?,
            other => other,
        };
        // As a number, it cannot be taken for a part of the crate's own syntax.
        self.output.push_str(&format!(r"\x{{{:x}}}", u32::from(c)));
        Ok(())
    }

    /// Takes a class such as `\d` or `\p{Greek}`, if one comes next.
    fn named_class(&mut self) -> Result<Option<String>, String> {
        let letter = self.rest.strip_prefix('\\').and_then(|rest| rest.chars().next());
        let Some(letter) = letter.filter(|letter| "dDsSwWpP".contains(*letter)) else {
            return Ok(None);
        };
        self.rest = &self.rest[2..];
        let mut negated = letter.is_ascii_uppercase();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".to_owned(),
            's' => r"\t\n\f\r ".to_owned(),
            'w' => "0-9A-Za-z_".to_owned(),
            _ => {
                let name = if self.take("{") {
                    negated ^= self.take("^");
                    self.braced()?.to_owned()
                } else {
                    self.next()?.to_string()
                };
                // RE2 leaves the unassigned characters out of this one.
                if name == "C" {
                    r"\p{Cc}\p{Cf}\p{Co}".to_owned()
                } else {
                    format!(r"\p{{{name}}}")
                }
            }
        };
        Ok(Some(if negated { format!("[^{members}]") } else { format!("[{members}]") }))
    }

    /// The character that an escape stands for, after its backslash.
    fn escaped_char(&mut self) -> Result<char, String> {
        let is_octal = |byte: &u8| (b'0'..=b'7').contains(byte);
        let octal_digits = self.rest.bytes().take(3).take_while(is_octal).count();
        // One digit other than 0 would be a backreference.
        if octal_digits > 1 || self.rest.starts_with('0') {
            let (digits, rest) = self.rest.split_at(octal_digits);
            self.rest = rest;
            return char_of(digits, 8);
        }
        match self.next()? {
            'a' => Ok('\x07'),
            'f' => Ok('\x0c'),
            'n' => Ok('\n'),
            'r' => Ok('\r'),
            't' => Ok('\t'),
            'v' => Ok('\x0b'),
            'x' if self.take("{") => char_of(self.braced()?, 16),
            'x' => char_of(&String::from_iter([self.next()?, self.next()?]), 16),
            c if c.is_ascii() && !c.is_ascii_alphanumeric() => Ok(c),
            other => Err(format!(r"the escape \{other} is not supported here")),
        }
    }

    /// The text up to the next `}`.
    fn braced(&mut self) -> Result<&'a str, String> {
        let (inside, rest) = self.rest.split_once('}').ok_or("a { is never closed")?;
        self.rest = rest;
        Ok(inside)
    }

    fn literal(&mut self, c: char) {
        self.output.push_str(&regex::escape(&c.to_string()));
    }

    fn next(&mut self) -> Result<char, String> {
        let c = self.rest.chars().next().ok_or("it ends within an escape")?;
        self.rest = &self.rest[c.len_utf8()..];
        Ok(c)
    }

    /// Takes this text if it comes next.
    fn take(&mut self, text: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(text) else { return false };
        self.rest = rest;
        true
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest;
        taken
    }
}

fn char_of(digits: &str, radix: u32) -> Result<char, String> {
    let code = u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'));
    code.and_then(char::from_u32).ok_or_else(|| format!("{digits} is not a character's code"))
}
