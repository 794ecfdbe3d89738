//! A request with its templates filled.

use std::fmt;

use percent_encoding::percent_decode_str;
use reqwest::header::HeaderValue;
use reqwest::{Method, StatusCode};
use serde::{Serialize, Serializer};
use url::{Url, form_urlencoded};

use crate::actions::{redact, request};
use crate::credentials::{encoded_placeholder, placeholder};
use crate::engine::{Fault, Reason};
use crate::expr::{EvalError, Scope};
use crate::task::{Body, HttpSpec};
use crate::value::{Value, json};

/// An HTTP request with its templates filled.
#[derive(Clone, Debug, Serialize)]
pub struct HttpRequest {
    #[serde(serialize_with = "as_text")]
    pub method: Method,
    #[serde(serialize_with = "as_text")]
    pub url: Url,
    #[serde(serialize_with = "redact::credentials")]
    pub headers: Vec<(String, String)>,
    pub body: Option<String>,
}

fn as_text<S: Serializer>(value: &impl fmt::Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}

impl HttpRequest {
    pub fn fill(spec: &HttpSpec, scope: &Scope) -> Result<Self, EvalError> {
        let url = spec.url.url(scope)?;
        let mut request =
            Self { method: spec.method.clone(), url, headers: Vec::new(), body: None };
        for (name, template) in &spec.headers {
            let value = template.text(scope)?;
            if HeaderValue::from_bytes(value.as_bytes()).is_err() {
                let value = Value::from(value).excerpt();
                return Err(EvalError(format!(
                    "The header {name} cannot hold {value}, which has a control character"
                )));
            }
            request.headers.push((name.to_lowercase(), value));
        }
        let (content_type, body) = match &spec.body {
            None => return Ok(request),
            Some(Body::Json(body)) => ("application/json", json::write(&body.fill(scope)?)),
            Some(Body::Text(text)) => ("text/plain; charset=utf-8", text.text(scope)?),
            Some(Body::Form(fields)) => {
                let mut form = form_urlencoded::Serializer::new(String::new());
                for (name, value) in fields {
                    form.append_pair(name, &value.text(scope)?);
                }
                ("application/x-www-form-urlencoded", form.finish())
            }
        };
        request.default_header("content-type", content_type);
        Ok(Self { body: Some(body), ..request })
    }

    pub fn default_header(&mut self, name: &str, value: &str) {
        if self.headers.iter().all(|(given, _)| given != name) {
            self.headers.push((name.to_owned(), value.to_owned()));
        }
    }

    /// Goes where a `next` link says, which must be the same origin, since the headers go along.
    pub fn follow_link(&mut self, link: &str, secrets: &Value) -> Result<(), Fault> {
        // A link that repeats a secret of the first request was saved without it. A service could
        // also write a placeholder itself, so it gets no secret that it has not been sent.
        let mut restored = link.to_owned();
        if let Value::Map(secrets) = secrets {
            for (name, secret) in secrets.iter() {
                let secret = secret.to_string();
                let encoded: String = form_urlencoded::byte_serialize(secret.as_bytes()).collect();
                let holds_it = |part: &str| {
                    part.contains(&secret)
                        || part.contains(&encoded)
                        || percent_decode_str(part).decode_utf8_lossy().contains(&secret)
                };
                if !self.parts().any(holds_it) {
                    continue;
                }
                for marker in [placeholder(name), encoded_placeholder(name)] {
                    restored = restored.replace(&marker.replace(' ', "%20"), &encoded);
                }
            }
        }
        let url = Url::parse(&restored).ok().filter(|url| url.origin() == self.url.origin());
        self.url = url.ok_or_else(|| {
            let detail = format!("The next page, {link}, is on another origin.");
            Fault::halted(Reason::Constraint, "next page elsewhere", detail)
        })?;
        Ok(())
    }

    /// All that would be sent, to look for secrets in.
    pub fn parts(&self) -> impl Iterator<Item = &str> {
        let headers = self.headers.iter().map(|(_, value)| value.as_str());
        headers.chain(self.body.as_deref()).chain([self.url.as_str()])
    }

    /// Changes the request for a redirect, as a browser would. The task's own headers stay with their origin.
    pub fn redirect(&mut self, status: StatusCode, to: Url) {
        let becomes_get = match status {
            StatusCode::SEE_OTHER => self.method != Method::HEAD,
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => self.method == Method::POST,
            _ => false,
        };
        if becomes_get {
            self.method = Method::GET;
            self.body = None;
            self.headers.retain(|(name, _)| name != "content-type" && name != "idempotency-key");
        }
        if to.origin() != self.url.origin() {
            const HARMLESS: [&str; 5] =
                ["accept", "accept-language", "content-type", "idempotency-key", "user-agent"];
            self.headers.retain(|(name, _)| HARMLESS.contains(&name.as_str()));
        }
        self.url = to;
    }

    /// What makes a service carry out only one of the requests that have it, by RFC 9110.
    /// `If-Match: *`, or a list of tags, still holds after a first write.
    pub fn precondition(&self) -> Option<String> {
        let (name, value) = self.headers.iter().find(|(name, value)| match name.as_str() {
            "if-match" => !matches!(value.trim(), "" | "*") && !value.contains(','),
            "if-none-match" => value.trim() == "*",
            _ => false,
        })?;
        Some(format!("{} {name}: {value}", self.url))
    }
}

impl fmt::Display for HttpRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.url)?;
        if let Some(body) = &self.body {
            write!(f, " {body}")?;
        }
        request::show_pairs(f, "headers", &self.headers)
    }
}

#[cfg(test)]
mod tests {
    use super::{HttpRequest, Method};
    use crate::value::Value;

    #[test]
    fn a_link_gets_back_only_the_secrets_that_the_request_held() {
        let secrets = Value::map([("KEY", "our key".into()), ("OTHER", "not-theirs".into())]);
        let mut request = HttpRequest {
            method: Method::GET,
            url: "https://api.example/1?key=our%20key".parse().unwrap(),
            headers: Vec::new(),
            body: None,
        };
        let link = "https://api.example/2?key=[encoded%20secret%20KEY]";
        assert!(request.follow_link(&format!("{link}&x=[secret%20OTHER]"), &secrets).is_ok());
        assert_eq!(request.url.query(), Some("key=our+key&x=[secret%20OTHER]"));
    }
}
