//! The keys that a step may press. None is a letter, so that `press` cannot stand in for `fill`.

use serde_json::{Value, json};

use super::error::{PageError, Result};

/// A key, as DevTools describes it.
pub struct Key {
    pub name: &'static str,
    code: u8,
    text: &'static str,
}

const KEYS: &[Key] = &[
    Key { name: "Enter", code: 13, text: "\r" },
    Key { name: "Space", code: 32, text: " " },
    Key { name: "Tab", code: 9, text: "" },
    Key { name: "Escape", code: 27, text: "" },
    Key { name: "PageUp", code: 33, text: "" },
    Key { name: "PageDown", code: 34, text: "" },
    Key { name: "End", code: 35, text: "" },
    Key { name: "Home", code: 36, text: "" },
    Key { name: "ArrowLeft", code: 37, text: "" },
    Key { name: "ArrowUp", code: 38, text: "" },
    Key { name: "ArrowRight", code: 39, text: "" },
    Key { name: "ArrowDown", code: 40, text: "" },
];

impl Key {
    pub fn named(name: &str) -> Result<&'static Self> {
        KEYS.iter().find(|key| key.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let known = KEYS.iter().map(|key| key.name).collect::<Vec<_>>().join(", ");
            PageError::Withheld(format!("{name:?} is not a key that may be pressed: {known}"))
        })
    }

    /// The parameters of `Input.dispatchKeyEvent` for going down and for coming up.
    pub fn strokes(&self) -> [Value; 2] {
        let key = if self.name == "Space" { " " } else { self.name };
        let down = if self.text.is_empty() { "rawKeyDown" } else { "keyDown" };
        [(down, self.text), ("keyUp", "")].map(|(kind, text)| {
            json!({
                "type": kind,
                "key": key,
                "code": self.name,
                "windowsVirtualKeyCode": self.code,
                "text": text,
            })
        })
    }
}
