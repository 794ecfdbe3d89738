//! Taking a login's cookies out of a page, and giving them to another.

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::error::PageError;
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

impl Page {
    /// Each cookie as a `Set-Cookie` line, with an address that could have set it.
    pub async fn cookies(&self) -> Result<Vec<(Url, String)>, PageError> {
        #[derive(Deserialize)]
        struct Jar {
            cookies: Vec<Cookie>,
        }
        let Jar { cookies } = self.channel().call("Network.getAllCookies", json!({})).await?;
        let lines =
            cookies.into_iter().filter_map(|Cookie { name, value, domain, path, secure }| {
                let url =
                    Url::parse(&format!("https://{}/", domain.trim_start_matches('.'))).ok()?;
                let shared = if domain.starts_with('.') {
                    format!("; Domain={domain}")
                } else {
                    String::new()
                };
                Some((
                    url,
                    format!(
                        "{name}={value}; Path={path}{shared}{}",
                        if secure { "; Secure" } else { "" }
                    ),
                ))
            });
        Ok(lines.collect())
    }

    /// Sets cookies for the host of `url` alone.
    pub async fn set_cookies(
        &self,
        url: &Url,
        cookies: &[(String, String)],
    ) -> Result<(), PageError> {
        let cookie = |(name, value): &(String, String)| {
            json!({
                "name": name, "value": value, "url": url.as_str(), "path": "/", "httpOnly": true,
            })
        };
        let cookies: Vec<Value> = cookies.iter().map(cookie).collect();
        self.channel().run("Network.setCookies", json!({ "cookies": cookies })).await
    }
}
