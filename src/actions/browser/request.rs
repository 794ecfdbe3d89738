//! A browser stage with its templates filled.

use std::fmt;
use std::time::Duration;

use url::Url;

use crate::actions::redact::NOT_STORED;
use crate::browser::{Focus, Step, Target};
use crate::expr::{ContextVar, EvalError, Scope};
use crate::task::{BrowserSpec, ElementSpec, ScreenshotTarget, StepSpec};
use crate::time::format_duration;
use crate::value::Value;

/// What a browser stage opens, does and looks for.
pub struct BrowserRequest {
    pub open: Option<Url>,
    pub steps: Vec<BrowserStep>,
    pub find: Option<Target>,
    pub screenshot: Option<Focus>,
}

/// A step on the page, or the wait for a price.
pub enum BrowserStep {
    Step(Step),
    WaitForPrice(Duration),
}

impl BrowserRequest {
    pub fn fill(spec: &BrowserSpec, scope: &Scope) -> Result<Self, EvalError> {
        let element = |element| target(element, scope);
        let steps = spec.steps.iter().map(|step| {
            Ok(BrowserStep::Step(match step {
                StepSpec::Click(it) => Step::Click(element(it)?),
                StepSpec::Fill(it, value)
                    if value.reads().specials.contains(&ContextVar::Secrets) =>
                {
                    Step::FillSecret(element(it)?, value.text(scope)?)
                }
                StepSpec::Fill(it, value) => Step::Fill(element(it)?, value.text(scope)?),
                StepSpec::Select(it, value) => Step::Select(element(it)?, value.text(scope)?),
                StepSpec::Press(key) => Step::Press(key.clone()),
                StepSpec::Scroll(it) => Step::Scroll(it.as_ref().map(element).transpose()?),
                StepSpec::Wait(it) => Step::Wait(element(it)?),
                StepSpec::Pause(time) => Step::Pause(*time),
                StepSpec::WaitForPrice(time) => return Ok(BrowserStep::WaitForPrice(*time)),
            }))
        });
        Ok(Self {
            open: spec.open.as_ref().map(|url| url.url(scope)).transpose()?,
            steps: steps.collect::<Result<_, _>>()?,
            find: spec.find.as_ref().map(element).transpose()?,
            screenshot: match &spec.screenshot {
                None => None,
                Some(ScreenshotTarget::Viewport) => Some(Focus::Viewport),
                Some(ScreenshotTarget::Price) => Some(Focus::Price),
                Some(ScreenshotTarget::Element(it)) => Some(Focus::Element(element(it)?)),
            },
        })
    }

    /// The request as it is stored and shown, with no password.
    pub fn lines(&self) -> Vec<String> {
        let open = self.open.iter().map(|url| format!("open {url}"));
        open.chain(self.steps.iter().map(BrowserStep::to_string)).collect()
    }

    /// The same, with all that is typed.
    pub fn whole(&self) -> serde_json::Value {
        let typed = self.steps.iter().filter_map(|step| match step {
            BrowserStep::Step(Step::Fill(_, value)) => Some(value.clone()),
            _ => None,
        });
        self.lines().into_iter().chain(typed).collect()
    }
}

pub fn target(element: &ElementSpec, scope: &Scope) -> Result<Target, EvalError> {
    let (role, templates) = match element {
        ElementSpec::Css(selector) => return selector.css(scope).map(Target::Css),
        ElementSpec::Role { role, names } => (role.clone(), names),
    };
    let mut names = Vec::new();
    for template in templates {
        match template.value(scope)? {
            Value::List(values) => names.extend(values.iter().map(Value::to_string)),
            value => names.push(value.to_string()),
        }
    }
    names.retain(|name| !name.trim().is_empty());
    // With no names, any element would match.
    if names.is_empty() && !templates.is_empty() {
        return Err(EvalError("The name of an element to look for is empty".to_owned()));
    }
    Ok(Target::Role { role, names })
}

impl fmt::Display for BrowserStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Step(Step::Click(it)) => write!(f, "click the {it}"),
            Self::Step(Step::Fill(it, _) | Step::FillSecret(it, _))
                if it.to_string().to_lowercase().contains("password") =>
            {
                write!(f, "fill the {it} with {NOT_STORED}")
            }
            Self::Step(Step::Fill(it, value) | Step::FillSecret(it, value)) => {
                write!(f, "fill the {it} with {value:?}")
            }
            Self::Step(Step::Select(it, value)) => write!(f, "select {value:?} in the {it}"),
            Self::Step(Step::Press(key)) => write!(f, "press {key}"),
            Self::Step(Step::Scroll(Some(it))) => write!(f, "scroll to the {it}"),
            Self::Step(Step::Scroll(None)) => f.write_str("scroll to the bottom"),
            Self::Step(Step::Wait(it)) => write!(f, "wait for the {it}"),
            Self::Step(Step::Pause(time)) => write!(f, "pause for {}", format_duration(*time)),
            Self::WaitForPrice(_) => f.write_str("wait for a price"),
        }
    }
}
