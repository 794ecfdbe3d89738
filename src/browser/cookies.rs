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

    /// Sets cookies for the host of `url` alone. Scripts cannot read them.
    pub async fn set_cookies(&self, url: &Url, jar: &[(String, String)]) -> Result<()> {
        self.set(url, jar, true).await
    }

    /// Sets a shop's settings, which its scripts can read, with and without `www.` before its name.
    pub async fn set_preferences(&self, url: &Url, jar: &[(String, String)]) -> Result<()> {
        let mut other = url.clone();
        let other_name = url.domain().map(|name| match name.strip_prefix("www.") {
            Some(bare) => bare.to_owned(),
            None => format!("www.{name}"),
        });
        if other_name.is_some() && other.set_host(other_name.as_deref()).is_ok() {
            self.set(&other, jar, false).await?;
        }
        self.set(url, jar, false).await
    }

    async fn set(&self, url: &Url, jar: &[(String, String)], http_only: bool) -> Result<()> {
        let cookies = jar.iter().map(|(name, value)| {
            json!({ "name": name, "value": value, "url": url.as_str(), "path": "/", "httpOnly": http_only })
        });
        let cookies: Vec<Value> = cookies.collect();
        self.channel().run("Network.setCookies", json!({ "cookies": cookies })).await
    }
}
