//! What a stage does, with its templates still unfilled.

use reqwest::Method;
use reqwest::header::HeaderName;

use super::browser::BrowserSpec;
use super::extract::{self, ExtractReader};
use super::toml_tree::{Parsed, TomlEntry};
use super::{AgentSpec, JudgeSpec, LlmSpec, Stage, TestsSpec, agent, suite};
use crate::expr::{ContextVar, EvalError, Expr, Names, Reads, Scope, StageId, Template};
use crate::text::hint;
use crate::value::Value;

/// A stage's action, by kind.
#[derive(Debug)]
pub enum ActionSpec {
    Http(Box<HttpSpec>),
    Command(Box<CommandSpec>),
    Browser(Box<BrowserSpec>),
    Set(Vec<(String, Expr)>),
    Extract { from: StageId, reader: ExtractReader },
    Custom(CustomSpec),
    Agent(Box<AgentSpec>),
    Judge(Box<JudgeSpec>),
    Llm(Box<LlmSpec>),
    Tests(Box<TestsSpec>),
}

/// An `http` action: one request.
#[derive(Debug)]
pub struct HttpSpec {
    pub method: Method,
    pub url: Template,
    pub headers: Vec<(String, Template)>,
    pub body: Option<Body>,
    /// Whether it shares the cookies of the item's other requests.
    pub cookies: bool,
}

/// The body of a request.
#[derive(Debug)]
pub enum Body {
    Json(ValueTemplate),
    Form(Vec<(String, Template)>),
    Text(Template),
}

/// A `command` action: a program and its arguments, run with no shell.
#[derive(Debug)]
pub struct CommandSpec {
    pub run: Vec<Template>,
    pub cwd: Option<Template>,
    pub env: Vec<(String, Template)>,
    pub stdin: Option<Template>,
    /// The files that it makes, from the folder that it runs in.
    pub makes: Vec<Template>,
}

/// An action that a program using the library supplies.
#[derive(Debug)]
pub struct CustomSpec {
    pub name: String,
    pub with: ValueTemplate,
}

/// A JSON-like value with templates in its strings.
#[derive(Debug)]
pub enum ValueTemplate {
    Fixed(Value),
    Text(Template),
    List(Vec<ValueTemplate>),
    Map(Vec<(String, ValueTemplate)>),
}

impl ActionSpec {
    pub(super) const KEYS: [&str; 10] = [
        "http", "command", "browser", "set", "extract", "custom", "agent", "judge", "llm", "tests",
    ];

    /// The actions that call an external system directly.
    pub(super) const EXTERNAL_KEYS: [&str; 4] = ["http", "command", "browser", "custom"];

    pub(super) fn parse(entry: TomlEntry, names: &Names, earlier: &[Stage]) -> Parsed<Self> {
        match entry.key {
            "http" => HttpSpec::parse(entry, names).map(Box::new).map(Self::Http),
            "command" => CommandSpec::parse(entry, names).map(Box::new).map(Self::Command),
            "browser" => {
                // A tool continues in whatever page the model has opened.
                let page_is_open =
                    earlier.iter().any(|stage| matches!(stage.action, Self::Browser(_)))
                        || names.specials.contains(&ContextVar::Args);
                BrowserSpec::parse(entry, names, page_is_open).map(Box::new).map(Self::Browser)
            }
            "set" => {
                entry.named(|value| value.expr(&names.without(ContextVar::Secrets))).map(Self::Set)
            }
            "extract" => extract::parse(entry, earlier),
            _ => {
                let table = entry.table(&["name", "with"])?;
                let with = table.optional("with", |with| ValueTemplate::parse(with, names))?;
                let with = with.unwrap_or(ValueTemplate::Map(Vec::new()));
                Ok(Self::Custom(CustomSpec { name: table.required("name")?.string()?, with }))
            }
        }
    }

    /// The fields of its result, where those are known before it runs.
    pub fn result_fields(&self) -> Option<Vec<String>> {
        let fields: Vec<&str> = match self {
            Self::Http(_) => vec!["status", "url", "via", "headers", "text", "json"],
            Self::Command(it) if it.makes.is_empty() => vec!["exit", "stdout", "stderr", "json"],
            Self::Command(_) => vec!["exit", "stdout", "stderr", "json", "files"],
            Self::Llm(_) => vec!["text", "json"],
            Self::Browser(_) => vec!["status", "url", "via", "html", "text", "nodes"],
            Self::Set(values) => values.iter().map(|(name, _)| name.as_str()).collect(),
            Self::Extract { reader, .. } => reader.result_fields(),
            Self::Agent(_) => agent::RESULT_FIELDS.into(),
            Self::Judge(judge) => judge.result_fields(),
            Self::Tests(_) => suite::RESULT_FIELDS.into(),
            Self::Custom(_) => return None,
        };
        Some(fields.into_iter().map(String::from).collect())
    }

    pub fn uses_network(&self) -> bool {
        matches!(self, Self::Http(_) | Self::Browser(_))
    }

    /// The address that it goes to, if it goes to one.
    pub fn url(&self) -> Option<&Template> {
        match self {
            Self::Http(http) => Some(&http.url),
            Self::Browser(browser) => browser.open.as_ref(),
            _ => None,
        }
    }

    pub fn reads(&self) -> Reads {
        let mut reads = Reads::default();
        let mut templates: Vec<&Template> = Vec::new();
        match self {
            Self::Http(http) => {
                templates.extend(http.headers.iter().map(|(_, value)| value).chain([&http.url]));
                match &http.body {
                    Some(Body::Json(json)) => json.gather(&mut templates),
                    Some(Body::Form(form)) => templates.extend(form.iter().map(|(_, it)| it)),
                    Some(Body::Text(text)) => templates.push(text),
                    None => {}
                }
            }
            Self::Command(command) => {
                templates.extend(command.run.iter().chain(&command.cwd).chain(&command.stdin));
                templates.extend(command.env.iter().map(|(_, value)| value).chain(&command.makes));
            }
            Self::Set(values) => values.iter().for_each(|(_, expr)| reads.add(expr.reads())),
            Self::Browser(browser) => templates = browser.templates(),
            Self::Extract { from, reader } => {
                reads.stages.insert(*from);
                reads.stage_fields.insert((*from, "html".to_owned()));
                if reader.reads_json() {
                    reads.stage_fields.insert((*from, "json".to_owned()));
                }
            }
            Self::Custom(custom) => custom.with.gather(&mut templates),
            Self::Agent(agent) => {
                templates = agent.templates();
                agent.tools().iter().for_each(|tool| reads.add(&tool.task.reads));
                // A tool's stage and arguments mean nothing in this task.
                reads.stages.clear();
                reads.stage_fields.clear();
                reads.whole_stages.clear();
                reads.specials.clear();
                reads.add(&agent.disclosed());
            }
            Self::Llm(llm) => templates.extend(llm.system.iter().chain([&llm.prompt])),
            Self::Judge(judge) => judge.add_reads(&mut reads),
            Self::Tests(tests) => {
                templates.extend(tests.hidden.iter().chain(&tests.junit).chain([&tests.run]));
                reads.stages.insert(tests.of);
            }
        }
        templates.into_iter().for_each(|template| reads.add(template.reads()));
        reads
    }
}

impl HttpSpec {
    pub fn is_fetch(&self) -> bool {
        matches!(self.method, Method::GET | Method::HEAD)
    }

    fn parse(entry: TomlEntry, names: &Names) -> Parsed<Self> {
        let table =
            entry.table(&["url", "method", "headers", "json", "form", "body", "cookies"])?;
        let body = table.one_of(&["json", "form", "body"])?.map(|body| match body.key {
            "json" => ValueTemplate::parse(body, names).map(Body::Json),
            "form" => body.named(|value| value.template(names)).map(Body::Form),
            _ => body.template(names).map(Body::Text),
        });
        let method = table.optional("method", parse_method)?;
        Ok(Self {
            method: method.unwrap_or(if body.is_some() { Method::POST } else { Method::GET }),
            url: table.required("url")?.template(names)?,
            headers: table.or_default("headers", |headers| parse_headers(headers, names))?,
            body: body.transpose()?,
            cookies: table.optional("cookies", TomlEntry::flag)?.unwrap_or(true),
        })
    }
}

impl CommandSpec {
    fn parse(entry: TomlEntry, names: &Names) -> Parsed<Self> {
        let table = entry.table(&["run", "cwd", "env", "stdin", "makes"])?;
        Ok(Self {
            run: parse_arguments(table.required("run")?, names)?,
            cwd: table.optional("cwd", |cwd| cwd.template(names))?,
            env: table.or_default("env", |env| env.named(|value| value.template(names)))?,
            stdin: table.optional("stdin", |stdin| stdin.template(names))?,
            makes: table.or_default("makes", |paths| {
                paths.one_or_each(|path| path.template(&names.without(ContextVar::Secrets)))
            })?,
        })
    }
}

fn parse_method(entry: TomlEntry) -> Parsed<Method> {
    const KNOWN: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
    let word = entry.text()?.to_ascii_uppercase();
    match word.parse() {
        Ok(method) if KNOWN.contains(&word.as_str()) => Ok(method),
        _ => Err(entry.error(format!("`{word}` is not a method")).help(hint(&word, KNOWN))),
    }
}

pub(super) fn parse_headers(headers: TomlEntry, names: &Names) -> Parsed<Vec<(String, Template)>> {
    headers.named(|header| match HeaderName::try_from(header.key) {
        Ok(_) => header.template(names),
        Err(_) => Err(header.key_error(format!("`{}` cannot be a header's name", header.key))),
    })
}

pub(super) fn parse_arguments(run: TomlEntry, names: &Names) -> Parsed<Vec<Template>> {
    if run.list().map_or(true, |arguments| arguments.is_empty()) {
        let help = "no shell splits it, so write run = [\"program\", \"argument\"]";
        return Err(run.error("`run` is a list of a program and its arguments").help(help));
    }
    run.each(|argument| argument.template(names))
}

impl ValueTemplate {
    fn parse(entry: TomlEntry, names: &Names) -> Parsed<Self> {
        if entry.is_table() {
            entry.named(|value| Self::parse(value, names)).map(Self::Map)
        } else if entry.is_list() {
            entry.each(|value| Self::parse(value, names)).map(Self::List)
        } else if entry.is_text() {
            entry.template(names).map(Self::Text)
        } else {
            entry.scalar().map(Self::Fixed)
        }
    }

    pub fn fill(&self, scope: &Scope) -> Result<Value, EvalError> {
        match self {
            Self::Fixed(value) => Ok(value.clone()),
            Self::Text(template) => template.value(scope),
            Self::List(values) => {
                values.iter().map(|it| it.fill(scope)).collect::<Result<_, _>>().map(Value::List)
            }
            Self::Map(fields) => {
                let fields = fields.iter().map(|(name, it)| Ok((name.as_str(), it.fill(scope)?)));
                fields.collect::<Result<Vec<_>, _>>().map(Value::map)
            }
        }
    }

    fn gather<'a>(&'a self, templates: &mut Vec<&'a Template>) {
        match self {
            Self::Fixed(_) => {}
            Self::Text(template) => templates.push(template),
            Self::List(values) => values.iter().for_each(|value| value.gather(templates)),
            Self::Map(fields) => fields.iter().for_each(|(_, value)| value.gather(templates)),
        }
    }
}
