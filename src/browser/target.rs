//! How a task names an element.

use std::fmt;

use serde::Serialize;

/// An element to look for in a page.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    /// A selector, tried in the document and in each open shadow root.
    Css(String),
    /// An accessibility role and any one of `names`; with no names, any name will do.
    ///
    /// Case, spacing and the way in which accents are encoded do not matter. An exact match is
    /// preferred to a name that contains the words.
    Role { role: Option<String>, names: Vec<String> },
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Css(selector) => write!(f, "element `{selector}`"),
            Self::Role { role, names } => {
                f.write_str(role.as_deref().unwrap_or("element"))?;
                match names.as_slice() {
                    [] => Ok(()),
                    [name] => write!(f, " named {name:?}"),
                    [name, ..] => write!(f, " named {name:?} or the like"),
                }
            }
        }
    }
}
