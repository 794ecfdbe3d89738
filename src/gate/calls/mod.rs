//! What a tool call would do. Nothing here reads a file or starts a program.

mod builtin;
mod pattern;
mod shell;
#[cfg(test)]
mod tests;
mod wrappers;

use std::fmt;
use std::path::{Path, PathBuf};

pub use self::pattern::{Pattern, fits};
use self::shell::{SimpleCommand, UNKNOWN};
pub use self::shell::{parse, plain_chain};
use self::wrappers::Inner;
pub use self::wrappers::{SHELLS, is_assignment, program};
use crate::text::shorten;

/// How many wrappers and scripts may be nested.
const MAX_LAYERS: usize = 32;

/// Why a call is gated. It is displayed as the verb in "`git push` pushes".
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Kind {
    #[strum(to_string = "commits")]
    Commit,
    #[strum(to_string = "pushes")]
    Push,
    #[strum(to_string = "deploys")]
    Deploy,
    #[strum(to_string = "sends")]
    Send,
    #[strum(to_string = "deletes")]
    Delete,
    #[strum(to_string = "publishes")]
    Publish,
    #[strum(to_string = "runs a command that cannot be read beforehand")]
    Unclear,
    /// It signs or decides.
    #[strum(to_string = "is for a person to run")]
    Decide,
}

impl Kind {
    /// Those that settings can add patterns to.
    pub const SETTABLE: [(&str, Self); 6] = [
        ("commit", Self::Commit),
        ("push", Self::Push),
        ("deploy", Self::Deploy),
        ("send", Self::Send),
        ("delete", Self::Delete),
        ("publish", Self::Publish),
    ];

    /// Whether it takes the working tree somewhere, so that the tree must be the one checked.
    pub fn ships(self) -> bool {
        matches!(self, Self::Commit | Self::Push | Self::Deploy | Self::Publish)
    }
}

/// Which calls are gated.
#[derive(Debug)]
pub struct Patterns {
    pub builtin: bool,
    pub gated: Vec<(Kind, String)>,
    pub allowed: Vec<String>,
}

impl Default for Patterns {
    fn default() -> Self {
        Self { builtin: true, gated: Vec::new(), allowed: Vec::new() }
    }
}

/// What one step of a call does to the working tree.
#[derive(Debug, PartialEq)]
pub enum Impact {
    Gated(Kind),
    /// It leaves the working tree as it is.
    Inert,
    /// It may change the working tree.
    Unknown,
    /// Output is redirected to the file that is the step's one word.
    Redirect,
}

/// One thing that a call does.
#[derive(Debug)]
pub struct CallStep {
    pub effect: Impact,
    pub words: Vec<String>,
    /// The same with its nearest wrapper, such as `sh test.sh`, if it has one.
    pub wrapped: Option<Vec<String>>,
    /// Whether the call's own shell runs it, with these very words.
    pub is_direct: bool,
    /// Where it runs, relative to the folder of the call.
    pub folder: PathBuf,
}

impl CallStep {
    pub fn kind(&self) -> Option<Kind> {
        if let Impact::Gated(kind) = self.effect { Some(kind) } else { None }
    }

    /// A path that it names, from the folder of the call, unless only the shell could resolve it.
    pub fn path(&self, word: &str) -> Option<PathBuf> {
        Some(self.folder.join(word)).filter(|path| !path.to_string_lossy().contains([UNKNOWN, '~']))
    }
}

impl fmt::Display for CallStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arrow = if self.effect == Impact::Redirect { "> " } else { "" };
        let words = self.words.join(" ").replace(UNKNOWN, "…").replace('\n', " ");
        write!(f, "`{arrow}{}`", shorten(&words, 80))
    }
}

/// The steps of one tool call.
#[derive(Debug, Default)]
pub struct ParsedCall {
    pub steps: Vec<CallStep>,
    /// Whether they may run in another order.
    pub unordered: bool,
}

impl Patterns {
    pub fn script(&self, source: &str) -> ParsedCall {
        let mut classifier = Classifier { patterns: self, call: ParsedCall::default() };
        classifier.script(source, Path::new(""), 0);
        classifier.call
    }

    /// A tool that is known only by its name.
    pub fn tool(&self, name: &str) -> ParsedCall {
        let words = vec![name.to_owned()];
        let own_name = name.strip_prefix("mcp__").and_then(|name| name.rsplit("__").next());
        let own = self.gated.iter().find(|(_, pattern)| Pattern(pattern).begins(&words));
        // Claude Code's own tool of this name puts a page on the web.
        let known =
            if name == "Artifact" { Some(Kind::Publish) } else { own_name.and_then(builtin::tool) };
        let known = known.filter(|_| self.builtin);
        let mut call = ParsedCall::default();
        if let Some(kind) = own.map(|(kind, _)| *kind).or(known)
            && !self.allows(&words)
        {
            let (effect, folder) = (Impact::Gated(kind), PathBuf::new());
            call.steps.push(CallStep { effect, words, wrapped: None, is_direct: false, folder });
        }
        call
    }

    fn allows(&self, words: &[String]) -> bool {
        self.allowed.iter().any(|pattern| Pattern(pattern).covers(words))
    }

    /// With `inside`, the words are only the tail of a command, so a lone `rm` is not enough.
    fn kind(&self, words: &[String], inside: bool) -> Option<Kind> {
        if builtin::HARMLESS.iter().any(|pattern| Pattern(pattern).covers(words)) {
            return None;
        }
        let deciding = builtin::DECIDING.iter().map(|pattern| (Kind::Decide, *pattern));
        let own = self.gated.iter().map(|(kind, pattern)| (*kind, pattern.as_str()));
        let known = if self.builtin { builtin::GATED } else { &[] }.iter().copied();
        let found = deciding.chain(own).chain(known).find(|(_, pattern)| {
            Pattern(pattern).begins(words) && (!inside || Pattern(pattern).has_arguments())
        });
        let (first, arguments) = words.split_first()?;
        let kind = match found {
            Some((kind, _)) => kind,
            None if self.builtin => builtin::transfer(program(first), arguments)?,
            None => return None,
        };
        (kind == Kind::Decide || !self.allows(words)).then_some(kind)
    }
}

/// Turns commands into the steps of a call.
struct Classifier<'a> {
    patterns: &'a Patterns,
    call: ParsedCall,
}

impl Classifier<'_> {
    fn add(&mut self, effect: Impact, words: &[String], folder: &Path) {
        let (words, folder) = (words.to_vec(), folder.to_owned());
        self.call.steps.push(CallStep { effect, words, wrapped: None, is_direct: false, folder });
    }

    fn script(&mut self, source: &str, folder: &Path, layer: usize) {
        // An unknown part of a script that another passed on stays unknown.
        let script = shell::parse(&source.replace(UNKNOWN, "${_}"), folder);
        self.call.unordered |= script.unordered;
        let known = self.call.steps.len();
        script.commands.into_iter().for_each(|command| self.command(command, layer));
        if script.too_deep {
            self.add(Impact::Gated(Kind::Unclear), &[source.to_owned()], folder);
        }
        let is_found = |step: &CallStep| step.kind().is_some_and(|kind| kind != Kind::Unclear);
        if script.garbled && !self.call.steps[known..].iter().any(is_found) {
            // Whether a backslash joins two lines is unknown too, so both readings count.
            let joined = source.contains("\\\n").then(|| source.replace("\\\n", ""));
            let readings = [source, joined.as_deref().unwrap_or_default()];
            for line in readings.iter().flat_map(|text| text.split(|c| ";&|()`\n".contains(c))) {
                let line = line.replace(['\'', '"', '\\'], "");
                let words: Vec<String> = line.split_whitespace().map(String::from).collect();
                self.search(&words, folder, false);
            }
        }
    }

    fn command(&mut self, mut command: SimpleCommand, layer: usize) {
        for output in std::mem::take(&mut command.outputs) {
            self.add(Impact::Redirect, &[output], &command.folder);
        }
        let aliases = wrappers::normalise(&mut command);
        let (words, folder) = (&command.words, &command.folder);
        let Some(name) = words.first().map(|first| program(first)) else { return };
        self.call.unordered |= name == "trap";
        let unclear = || {
            if self.patterns.allows(words) { Impact::Unknown } else { Impact::Gated(Kind::Unclear) }
        };
        let is_vague = |word: &str| word.contains([UNKNOWN, '*', '?', '{']);
        let has_subcommands = matches!(name, "git" | "counterfoil");
        let is_inert = builtin::INERT.iter().any(|pattern| Pattern(pattern).begins(words))
            || builtin::INERT_WHOLE.iter().any(|pattern| Pattern(pattern).covers(words));
        if let Some(kind) = self.patterns.kind(words, false) {
            let (effect, words, folder) = (Impact::Gated(kind), words.clone(), folder.clone());
            self.call.steps.push(CallStep {
                effect,
                words,
                wrapped: None,
                is_direct: layer == 0,
                folder,
            });
        } else if layer > MAX_LAYERS
            || is_vague(name)
            || has_subcommands && words.get(1).is_some_and(|word| is_vague(word))
        {
            return self.add(unclear(), words, folder);
        } else if let Some(inner) = wrappers::unwrap(&command) {
            self.follow(inner, &command, layer);
        } else if is_inert {
            self.add(Impact::Inert, words, folder);
        } else {
            self.add(Impact::Unknown, words, folder);
            // A program that is not known may be a wrapper, as in `aws-vault exec -- git push`.
            if !has_subcommands && !self.patterns.allows(words) {
                self.search(&words[1..], folder, true);
            }
        }
        self.follow(aliases, &command, layer);
    }

    fn follow(&mut self, inner: Vec<Inner>, outer: &SimpleCommand, layer: usize) {
        let known = self.call.steps.len();
        for inner in inner {
            match inner {
                Inner::Command(command) => self.command(command, layer + 1),
                Inner::Script(source) => self.script(&source, &outer.folder, layer + 1),
                Inner::Unseen => {
                    self.add(Impact::Gated(Kind::Unclear), &outer.words, &outer.folder)
                }
            }
        }
        for step in &mut self.call.steps[known..] {
            if outer.words.ends_with(&step.words) {
                step.wrapped.get_or_insert_with(|| outer.words.clone());
            }
            if step.kind() == Some(Kind::Unclear) && self.patterns.allows(&outer.words) {
                step.effect = Impact::Unknown;
            }
        }
    }

    /// Looks for a gated command that begins at any of the words.
    fn search(&mut self, words: &[String], folder: &Path, inside: bool) {
        for start in 0..words.len() {
            if let Some(kind) = self.patterns.kind(&words[start..], inside) {
                return self.add(Impact::Gated(kind), &words[start..], folder);
            }
        }
    }
}
