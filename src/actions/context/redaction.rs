//! Taking the run's secrets and the item's own out of what an action gives.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use percent_encoding::percent_decode_str;

use super::ActionContext;
use crate::credentials::{self, IN_URL, passwords, redact_urls};
use crate::engine::{Blob, EvidenceKind, Fault};

/// How far the end of a secret is looked for, since a line can be very long.
const MAX_SECRET_BYTES: usize = 8192;

impl ActionContext<'_> {
    pub fn redact<'b>(&self, bytes: &'b [u8]) -> Cow<'b, [u8]> {
        redact_urls(self.redact_known(bytes.into()))
    }

    fn redact_known<'b>(&self, bytes: Cow<'b, [u8]>) -> Cow<'b, [u8]> {
        self.session.secrets.redact_known(self.env.secrets.redact_known(bytes))
    }

    /// A server may echo the password of a URL by itself, or as the header that carried it.
    pub(in crate::actions) fn learn_password(&self, url: &url::Url) {
        if url.password().is_none() {
            return;
        }
        let user = percent_decode_str(url.username()).decode_utf8_lossy();
        for password in passwords(url.as_str()) {
            let basic = BASE64_STANDARD_NO_PAD.encode(format!("{user}:{password}"));
            if credentials::is_distinct_password(&password) {
                self.session.secrets.add_temporary(IN_URL, &password);
            } else if credentials::is_distinct_password(&basic) {
                self.session.secrets.add_temporary(IN_URL, &basic);
            }
        }
    }

    /// Each secret in the text. Unlike [`Self::holds_secret`], it takes no address's password for one.
    pub fn known_secrets_in<'t>(&self, mut text: &'t [u8]) -> Vec<&'t [u8]> {
        let mut secrets = Vec::new();
        while let Cow::Owned(redacted) = self.redact_known(text.into()) {
            let rest = &text[text.iter().zip(&redacted).take_while(|(a, b)| a == b).count()..];
            let is_secret =
                |end: &usize| matches!(self.redact_known(rest[..*end].into()), Cow::Owned(_));
            let end = (1..rest.len().min(MAX_SECRET_BYTES)).find(is_secret);
            let (secret, after) = rest.split_at(end.unwrap_or(rest.len()));
            secrets.push(secret);
            text = after;
        }
        secrets
    }

    pub(in crate::actions) fn holds_secret(&self, text: &str) -> bool {
        matches!(self.redact(text.as_bytes()), Cow::Owned(_))
    }

    pub fn redact_text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.redact(text.as_bytes())).into_owned()
    }

    pub fn redact_blob(&self, blob: Blob) -> Blob {
        if blob.piece.kind == EvidenceKind::Screenshot {
            return blob;
        }
        match self.redact_evidence(&blob.bytes) {
            Cow::Owned(bytes) => Blob::new(blob.piece.kind, bytes),
            Cow::Borrowed(_) => blob,
        }
    }

    /// A request of our own, whose placeholders are real.
    pub fn redact_request(&self, request: Blob) -> Blob {
        match self.redact(&request.bytes) {
            Cow::Owned(bytes) => Blob::new(request.piece.kind, bytes),
            Cow::Borrowed(_) => request,
        }
    }

    /// A text as it would stand in evidence.
    pub(in crate::actions) fn as_evidence(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.redact_evidence(text.as_bytes())).into_owned()
    }

    fn redact_evidence<'b>(&self, bytes: &'b [u8]) -> Cow<'b, [u8]> {
        let secrets = &self.env.secrets;
        secrets.redact_urls_apart(self.redact_known(secrets.escape_placeholders(bytes)))
    }

    /// Text in another character set is kept as UTF-8 if only that shows a secret in it.
    pub fn redactable(&self, bytes: Vec<u8>, decode: impl FnOnce(&[u8]) -> String) -> Vec<u8> {
        // UTF-16 has zero bytes, and ISO-2022-JP escapes. The rest spell ASCII as UTF-8 does.
        let shows_ascii = memchr::memchr2(0, 0x1b, &bytes).is_none();
        let knows_none = self.env.secrets.is_empty() && self.session.secrets.is_empty();
        if shows_ascii && (knows_none || str::from_utf8(&bytes).is_ok()) {
            return bytes;
        }
        let text = decode(&bytes);
        let hides_one = text.as_bytes() != bytes && self.holds_secret(&text);
        if hides_one { format!("\u{feff}{text}").into_bytes() } else { bytes }
    }

    pub fn redact_fault(&self, fault: Fault) -> Fault {
        Fault { detail: self.redact_text(&fault.detail), ..fault }
    }
}
