//! From a shell script to the simple commands in it, wherever they are nested.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use tree_sitter::{Node, Parser, Tree};

/// A placeholder for what only the running shell could know. No real argument can hold it.
pub const UNKNOWN: char = '\0';
const MAX_DEPTH: usize = 200;

/// A program and its arguments, without their quotes.
#[derive(Clone, Debug, Default)]
pub struct SimpleCommand {
    pub words: Vec<String>,
    /// Where it runs, from where the script began.
    pub folder: PathBuf,
    /// A here-document or here-string.
    pub input: Option<String>,
    /// The files that its output is redirected to.
    pub outputs: Vec<String>,
    /// Whether it is part of a job that `&` starts.
    pub is_background: bool,
    /// Whether `!` turns its failure into success.
    pub is_negated: bool,
}

/// The simple commands of a script, and how well it could be read.
#[derive(Debug, Default)]
pub struct Script {
    pub commands: Vec<SimpleCommand>,
    /// A loop, a function or `&` may run the commands in another order than they are written.
    pub unordered: bool,
    /// The grammar did not fit, so some commands may be missing.
    pub garbled: bool,
    /// It nests too deeply to be read.
    pub too_deep: bool,
}

pub fn parse(source: &str, folder: &Path) -> Script {
    let mut reader = Reader { folder: folder.to_owned(), ..Reader::default() };
    reader.read(source, 0);
    reader.script
}

/// The commands of a script that is only literal words joined by `&&`, so that its success is the
/// success of each.
pub fn plain_chain(source: &str) -> Option<Vec<Vec<String>>> {
    let tree = tree(source).filter(|tree| !tree.root_node().has_error())?;
    let mut open = children(tree.root_node());
    if open.len() != 1 {
        return None;
    }
    let mut commands = Vec::new();
    while let Some(node) = open.pop() {
        match node.kind() {
            "list" => open.extend(children(node).into_iter().rev()),
            "&&" => {}
            "command" if children(node).iter().all(|part| !part.kind().ends_with("redirect")) => {
                commands.push(Reader::default().words(&children(node), source));
            }
            _ => return None,
        }
    }
    commands.iter().flatten().all(|word| !word.contains(UNKNOWN)).then_some(commands)
}

fn tree(source: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    parser.parse(source, None)
}

#[derive(Default)]
struct Reader {
    script: Script,
    folder: PathBuf,
    /// What the script itself has assigned.
    variables: HashMap<String, String>,
}

impl Reader {
    fn read(&mut self, source: &str, depth: usize) {
        match tree(source) {
            Some(tree) => {
                self.script.garbled |= tree.root_node().has_error();
                self.visit(tree.root_node(), source, depth);
            }
            None => self.script.garbled = true,
        }
    }

    fn visit(&mut self, node: Node, source: &str, depth: usize) {
        if depth > MAX_DEPTH {
            self.script.too_deep = true;
            return;
        }
        let (kind, written) = (node.kind(), text(node, source));
        let outer = matches!(kind, "subshell" | "command_substitution" | "pipeline")
            .then(|| self.folder.clone());
        self.script.unordered |=
            matches!(kind, "&" | "do_group" | "c_style_for_statement" | "function_definition");
        let start = self.script.commands.len();
        if kind == "command_substitution" && written.starts_with('`') {
            self.read_backquotes(written, depth);
        } else {
            let mut previous_start = start;
            for child in children(node) {
                if child.kind() == "&" {
                    let job = self.script.commands.iter_mut().skip(previous_start);
                    job.for_each(|command| command.is_background = true);
                }
                previous_start = self.script.commands.len();
                self.visit(child, source, depth + 1);
            }
        }
        match kind {
            "command" => self.command(node, source),
            "file_redirect" | "heredoc_redirect" | "herestring_redirect" => {
                self.redirect(node, source, depth);
            }
            "negated_command" => {
                let inside = self.script.commands.iter_mut().skip(start);
                inside.for_each(|command| command.is_negated = true);
            }
            "variable_assignment" => self.assign(node, source),
            "expansion" if written.contains('`') => self.read_backquotes(written, depth),
            _ => {}
        }
        if let Some(outer) = outer {
            self.folder = outer;
        }
    }

    fn command(&mut self, node: Node, source: &str) {
        let mut parts = children(node);
        let input = parts.iter().find(|part| part.kind() == "herestring_redirect");
        let input = input.and_then(|input| self.words(&children(*input), source).pop());
        parts.retain(|part| {
            !part.kind().ends_with("redirect")
                && !matches!(part.kind(), "variable_assignment" | "subshell")
        });
        let (words, folder) = (self.words(&parts, source), self.folder.clone());
        if let [program, .., target] = words.as_slice()
            && matches!(program.as_str(), "cd" | "pushd")
        {
            self.folder.push(target);
        }
        self.script.commands.push(SimpleCommand {
            words,
            folder,
            input,
            ..SimpleCommand::default()
        });
    }

    /// The grammar gives a redirection the words after it, which are really the command's.
    fn redirect(&mut self, node: Node, source: &str, depth: usize) {
        let parts = children(node);
        let field = |name| node.children_by_field_name(name, &mut node.walk()).collect::<Vec<_>>();
        let mut arguments = field("argument");
        arguments.retain(|word| word.end_position().row == node.start_position().row);
        let mut extra_words = self.words(&[field("destination"), arguments].concat(), source);
        let operator = parts.iter().find(|part| !part.is_named()).map_or("", Node::kind);
        if node.kind() == "file_redirect" && !operator.ends_with('-') && !extra_words.is_empty() {
            let target = extra_words.remove(0);
            let is_descriptor = operator.ends_with('&') && target.parse::<u8>().is_ok();
            if operator.contains('>') && !is_descriptor {
                let (folder, outputs) = (self.folder.clone(), vec![target]);
                let redirect = SimpleCommand { outputs, folder, ..SimpleCommand::default() };
                self.script.commands.push(redirect);
            }
        }
        let part = |kind| parts.iter().find(|part| part.kind() == kind);
        let (start, end) = (part("heredoc_start"), part("heredoc_end"));
        // The grammar's own body leaves out a first line that begins with a backslash.
        let between =
            start.zip(end).and_then(|(start, end)| source.get(start.end_byte()..end.start_byte()));
        let body = between.and_then(|between| Some(between.split_once('\n')?.1));
        // What a here-document's line continues with, such as `| sh`, has been added since.
        let continues = parts.iter().any(|part| matches!(part.kind(), "pipeline" | "&&" | "||"));
        if let Some(command) = self.script.commands.iter_mut().rfind(|last| !last.words.is_empty())
        {
            command.words.extend(extra_words);
            if let Some(body) = body
                && !continues
            {
                command.input = Some(body.to_owned());
            }
        }
        if start.is_some_and(|start| !text(*start, source).contains(['\'', '"', '\\'])) {
            self.read_backquotes(body.unwrap_or_default(), depth);
            self.read_indented(body.unwrap_or_default(), depth);
        }
    }

    fn assign(&mut self, node: Node, source: &str) {
        let part = |name| node.child_by_field_name(name);
        let Some(name) = part("name").map(|name| text(name, source).to_owned()) else { return };
        let value = part("value").map(|value| self.literal(value, source)).unwrap_or_default();
        // Which of two assignments holds depends on how the script runs.
        let is_sure = !self.variables.contains_key(&name) && !value.contains(char::is_whitespace);
        self.variables.insert(name, if is_sure { value } else { UNKNOWN.into() });
    }

    /// The grammar misses a substitution that begins an indented line of a here-document.
    fn read_indented(&mut self, body: &str, depth: usize) {
        for (at, _) in body.match_indices("$(") {
            let (before, rest) = body.split_at(at);
            let blanks = before.rsplit('\n').next().unwrap_or_default();
            if let Some(tree) = blanks.trim().is_empty().then(|| tree(rest)).flatten()
                && let Some(substitution) = tree.root_node().named_descendant_for_byte_range(0, 2)
            {
                self.visit(substitution, rest, depth + 1);
            }
        }
    }

    /// The grammar does not see these in here-documents, nor one inside another.
    fn read_backquotes(&mut self, written: &str, depth: usize) {
        let (mut inner, mut characters) = (None::<String>, written.chars());
        while let Some(character) = characters.next() {
            match (character, &mut inner) {
                ('`', None) => inner = Some(String::new()),
                ('`', Some(_)) => self.read(&inner.take().unwrap_or_default(), depth + 1),
                ('\\', inner) => {
                    if let (Some(next), Some(inner)) = (characters.next(), inner) {
                        inner.extend((!"`$\\".contains(next)).then_some('\\'));
                        inner.push(next);
                    }
                }
                (_, Some(inner)) => inner.push(character),
                (_, None) => {}
            }
        }
    }

    /// The grammar splits a word at an escaped line break, which the shell does not.
    fn words(&self, parts: &[Node], source: &str) -> Vec<String> {
        let (mut words, mut end) = (Vec::<String>::new(), 0);
        for part in parts.iter().filter(|part| part.kind() != "comment") {
            let (word, gap) = (self.literal(*part, source), source.get(end..part.start_byte()));
            match words.last_mut() {
                Some(last) if gap == Some("\\\n") => last.push_str(&word),
                _ => words.push(word),
            }
            end = part.end_byte();
        }
        words
    }

    fn literal(&self, node: Node, source: &str) -> String {
        let written = text(node, source);
        match node.kind() {
            "command_name" | "concatenation" | "variable_assignment" => {
                children(node).into_iter().map(|part| self.literal(part, source)).collect()
            }
            "string" => self.quoted(node, source),
            "raw_string" => written.trim_matches('\'').to_owned(),
            "ansi_c_string" if !written.contains('\\') => {
                written.trim_start_matches('$').trim_matches('\'').to_owned()
            }
            "simple_expansion" | "expansion" => {
                let known = self.variables.get(written.trim_matches(['$', '{', '}']));
                known.cloned().unwrap_or_else(|| UNKNOWN.into())
            }
            "word" | "number" | "regex" | "variable_name" | "=" | "==" | "=~" => {
                unescape(written, |_| true)
            }
            _ => UNKNOWN.into(),
        }
    }

    fn quoted(&self, node: Node, source: &str) -> String {
        let plain = |from: usize, to: usize| {
            unescape(source.get(from..to).unwrap_or_default(), |next| "$`\"\\\n".contains(next))
        };
        let (mut word, mut from) = (String::new(), node.start_byte() + 1);
        for part in children(node) {
            if part.is_named() && part.kind() != "string_content" {
                // The grammar counts the blanks before an expansion as part of it.
                let start = part.end_byte() - text(part, source).trim_start().len();
                word.push_str(&plain(from, start));
                word.push_str(&self.literal(part, source));
                from = part.end_byte();
            }
        }
        word.push_str(&plain(from, node.end_byte().saturating_sub(1)));
        word
    }
}

fn unescape(written: &str, escapes: impl Fn(char) -> bool) -> String {
    let (mut word, mut characters) = (String::new(), written.chars().peekable());
    while let Some(character) = characters.next() {
        match characters.next_if(|next| character == '\\' && escapes(*next)) {
            Some('\n') => {}
            escaped => word.push(escaped.unwrap_or(character)),
        }
    }
    word
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

fn text<'a>(node: Node, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}
