//! What a `browser` stage does in a page.

use std::time::Duration;

use super::extract::parse_selector;
use super::toml_tree::{Parsed, TomlEntry};
use crate::expr::{Names, Template};

const STEPS: [&str; 8] =
    ["click", "fill", "select", "press", "scroll", "wait", "wait_for_price", "pause"];

/// A `browser` action: a page to open, steps to take, and what to capture.
#[derive(Debug)]
pub struct BrowserSpec {
    /// With none, the stage continues in the page that is open.
    pub open: Option<Template>,
    pub viewport: (u32, u32),
    pub steps: Vec<StepSpec>,
    pub find: Option<ElementSpec>,
    pub screenshot: Option<ScreenshotTarget>,
}

/// How a task identifies an element of a page.
#[derive(Debug)]
pub enum ElementSpec {
    Css(Template),
    /// Any one of the names will do. A name's template may give a list.
    Role {
        role: Option<String>,
        names: Vec<Template>,
    },
}

/// One step in a page, such as a click.
#[derive(Debug)]
pub enum StepSpec {
    Click(ElementSpec),
    Fill(ElementSpec, Template),
    Select(ElementSpec, Template),
    Press(String),
    /// With no element, to the bottom.
    Scroll(Option<ElementSpec>),
    Wait(ElementSpec),
    WaitForPrice(Duration),
    Pause(Duration),
}

/// What a screenshot shows.
#[derive(Debug)]
pub enum ScreenshotTarget {
    Viewport,
    Price,
    Element(ElementSpec),
}

impl BrowserSpec {
    pub(super) fn parse(entry: TomlEntry, names: &Names, page_is_open: bool) -> Parsed<Self> {
        let table = entry.table(&["open", "viewport", "steps", "find", "screenshot"])?;
        if page_is_open {
            table.ensure_absent(&["viewport"], "belongs to the first browser stage")?;
        } else if table.get("open").is_none() {
            return Err(entry.key_error("no earlier stage opens a page, so this one needs `open`"));
        }
        let screenshot = table.or_default("screenshot", |it| match it.flag() {
            Ok(wanted) => Ok(wanted.then_some(ScreenshotTarget::Viewport)),
            _ if it.is_text() => it.choice(&[("price", ())]).map(|_| Some(ScreenshotTarget::Price)),
            _ => Ok(Some(ScreenshotTarget::Element(ElementSpec::parse(it, names)?))),
        })?;
        Ok(Self {
            open: table.optional("open", |url| url.template(names))?,
            viewport: table.optional("viewport", parse_viewport)?.unwrap_or((1280, 720)),
            steps: table.or_default("steps", |all| all.each(|it| StepSpec::parse(it, names)))?,
            find: table.optional("find", |element| ElementSpec::parse(element, names))?,
            screenshot,
        })
    }

    pub(super) fn templates(&self) -> Vec<&Template> {
        let mut templates: Vec<_> = self.open.iter().collect();
        let mut elements: Vec<_> = self.find.iter().collect();
        if let Some(ScreenshotTarget::Element(element)) = &self.screenshot {
            elements.push(element);
        }
        for step in &self.steps {
            match step {
                StepSpec::Fill(element, value) | StepSpec::Select(element, value) => {
                    elements.push(element);
                    templates.push(value);
                }
                StepSpec::Click(element)
                | StepSpec::Wait(element)
                | StepSpec::Scroll(Some(element)) => elements.push(element),
                StepSpec::Press(_)
                | StepSpec::Scroll(None)
                | StepSpec::WaitForPrice(_)
                | StepSpec::Pause(_) => {}
            }
        }
        for element in elements {
            match element {
                ElementSpec::Css(selector) => templates.push(selector),
                ElementSpec::Role { names, .. } => templates.extend(names),
            }
        }
        templates
    }
}

fn parse_viewport(entry: TomlEntry) -> Parsed<(u32, u32)> {
    let table = entry.table(&["width", "height"])?;
    let pixels = |key| table.required(key)?.number(200..=8000);
    Ok((pixels("width")?, pixels("height")?))
}

impl StepSpec {
    fn parse(entry: TomlEntry, names: &Names) -> Parsed<Self> {
        let table = entry.table(&[&STEPS[..], &["value"]].concat())?;
        let step = table
            .one_of(&STEPS)?
            .ok_or_else(|| entry.error(format!("a step needs one of {}", STEPS.join(", "))))?;
        if !matches!(step.key, "fill" | "select") {
            table.one_of(&[step.key, "value"])?;
        }
        let element = || ElementSpec::parse(step, names);
        let value = || table.required("value")?.template(names);
        Ok(match step.key {
            "click" => Self::Click(element()?),
            "fill" => Self::Fill(element()?, value()?),
            "select" => Self::Select(element()?, value()?),
            "press" => Self::Press(step.string()?),
            "scroll" if step.text().is_ok_and(|place| place == "bottom") => Self::Scroll(None),
            "scroll" => Self::Scroll(Some(element()?)),
            "wait" => Self::Wait(element()?),
            "wait_for_price" => Self::WaitForPrice(step.duration()?),
            _ => Self::Pause(step.duration()?),
        })
    }
}

impl ElementSpec {
    /// Text alone is a CSS selector.
    pub(super) fn parse(entry: TomlEntry, names: &Names) -> Parsed<Self> {
        if entry.is_text() {
            return Self::css(entry, names);
        }
        let table = entry.table(&["role", "name", "css"])?;
        table.one_of(&["css", "name"])?;
        match (table.one_of(&["css", "role"])?, table.get("name")) {
            (Some(css), _) if css.key == "css" => Self::css(css, names),
            (None, None) => {
                Err(entry.error("an element is named by `role` and `name`, or by `css`"))
            }
            (role, _) => Ok(Self::Role {
                role: role.map(TomlEntry::string).transpose()?,
                names: table.or_default("name", |all| all.one_or_each(|it| it.template(names)))?,
            }),
        }
    }

    fn css(entry: TomlEntry, names: &Names) -> Parsed<Self> {
        // A browser knows more pseudo-classes than our parser, so only the rest is checked here.
        if !entry.text()?.contains([':', '{']) {
            parse_selector(entry)?;
        }
        entry.template(names).map(Self::Css)
    }
}
