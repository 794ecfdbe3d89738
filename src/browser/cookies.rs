//! Taking a login's cookies out of a page, and giving them to another.

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::error::Result;
use super::page::Page;

#[derive(Deserialize)]
struct Cookie {
    name: String,
    value: String,
    /// It begins with a dot if it holds for subdomains too.
    domain: String,
    path: String,
    secure: bool,
}

fn set_cookie_line(Cookie { name, value, domain, path, secure }: Cookie) -> Option<(Url, String)> {
    let url = Url::parse(&format!("https://{}/", domain.trim_start_matches('.'))).ok()?;
    let shared = if domain.starts_with('.') { format!("; Domain={domain}") } else { String::new() };
    let secure = if secure { "; Secure" } else { "" };
    Some((url, format!("{name}={value}; Path={path}{shared}{secure}")))
}

impl Page {
    /// Each cookie as a `Set-Cookie` line, with an address that could have set it.
    pub async fn cookies(&self) -> Result<Vec<(Url, String)>> {
        #[derive(Deserialize)]
        struct Jar {
            cookies: Vec<Cookie>,
        }
        let Jar { cookies } = self.channel().call("Network.getAllCookies", json!({})).await?;
        Ok(cookies.into_iter().filter_map(set_cookie_line).collect())
    }

    /// Sets cookies for the host of `url` alone.
    pub async fn set_cookies(&self, url: &Url, jar: &[(String, String)]) -> Result<()> {
        let cookies = jar.iter().map(|(name, value)| {
            json!({ "name": name, "value": value, "url": url.as_str(), "path": "/", "httpOnly": true })
        });
        let cookies: Vec<Value> = cookies.collect();
        self.channel().run("Network.setCookies", json!({ "cookies": cookies })).await
    }
}
