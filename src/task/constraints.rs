//! `[constraints]`: where a task may go, and how fast.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use url::Url;

use super::extract::parse_selector;
use super::protect::Globs;
use super::toml_tree::{Parsed, TomlEntry, TomlTable};
use super::vars::TaskVars;
use super::{Budget, ElementSpec, Protection, parse_duration};
use crate::domains::{Domains, HostPattern};
use crate::product::Selectors;
use crate::value::Value;

pub const MAX_CONCURRENCY: usize = 10_000;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_OUTAGE: Duration = Duration::from_secs(15 * 60);
const PROXY_SCHEMES: [&str; 4] = ["http", "https", "socks5", "socks5h"];

/// The limits that the runner enforces on a task.
#[derive(Debug)]
pub struct Constraints {
    pub domains: Vec<HostPattern>,
    /// Whether the hosts in the inputs are allowed too.
    pub domains_from_inputs: bool,
    pub concurrency: usize,
    pub per_host: usize,
    pub delay: Duration,
    pub timeout: Duration,
    /// How long to wait for a host that is down.
    pub outage: Duration,
    pub proxy: Option<Url>,
    /// Added to the user agent, so that a site's owner can get in touch.
    pub contact: Option<String>,
    pub hosts: HashMap<HostPattern, HostRules>,
    /// The hosts that have a `browser` setting, each with it, as expressions read them.
    pub browser_hosts: Value,
    /// More names by which the product reader knows a buy button.
    pub buy_buttons: Vec<String>,
    pub browser: BrowserRules,
    pub secrets: Vec<SecretSpec>,
    pub protect: Protection,
    pub budget: Budget,
}

/// A secret that a task declares.
#[derive(Debug)]
pub struct SecretSpec {
    pub name: String,
    /// Where it is read from when the environment does not have it.
    pub file: Option<PathBuf>,
}

/// The limits on pages in a browser, beyond `domains`.
#[derive(Debug)]
pub struct BrowserRules {
    assets: Domains,
    any_asset_host: bool,
    /// Each a path, with a host or for any host. A last `*` stands for any ending.
    read_posts: Vec<(Option<HostPattern>, String)>,
    pub forbid: Vec<ElementSpec>,
    /// How many pages may be open at once.
    pub pages: Option<usize>,
}

/// One host's own settings.
#[derive(Clone, Debug, Default)]
pub struct HostRules {
    pub per_host: Option<usize>,
    pub delay: Option<Duration>,
    pub ignore_robots: bool,
    pub selectors: Selectors,
    pub cookies: Vec<(String, String)>,
    /// With their names in lower case.
    pub headers: Vec<(String, String)>,
    /// Words that a product's page must show.
    pub must_show: Vec<String>,
    pub browser: Option<BrowserUse>,
}

/// When a host's pages are opened in a browser.
#[derive(Clone, Copy, Debug, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum BrowserUse {
    Never,
    Auto,
    Always,
}

impl Constraints {
    pub fn rules_for(&self, url: &Url) -> Option<&HostRules> {
        if self.hosts.is_empty() {
            return None;
        }
        HostPattern::matching(url).iter().find_map(|pattern| self.hosts.get(pattern))
    }

    pub(super) fn parse(entry: TomlEntry, vars: &TaskVars) -> Parsed<Self> {
        let limits = ["domains", "concurrency", "per_host", "delay", "timeout", "outage"];
        let network = ["proxy", "contact", "hosts", "buy_buttons"];
        let browser = ["assets", "read_posts", "forbid", "pages"];
        let others = ["secrets", "protect", "protect_existing", "budget"];
        let table = entry.table(&[&limits[..], &network, &browser, &others].concat())?;
        let (domains, domains_from_inputs) =
            table.or_default("domains", |domains| parse_hosts(domains, "from-inputs", vars))?;
        let hosts = table.or_default("hosts", TomlEntry::entries)?.into_iter().map(|host| {
            let name = vars.fill_key(host)?;
            Ok((parse_host(host, &name)?, parse_rules(host, vars)?))
        });
        let hosts: HashMap<HostPattern, HostRules> = hosts.collect::<Parsed<_>>()?;
        let browser_hosts = hosts.iter().filter_map(|(host, rules)| {
            Some((host.to_string(), Value::from(<&str>::from(rules.browser?))))
        });
        let browser_hosts = Value::map(BTreeMap::from_iter(browser_hosts));
        let globs = |key| table.or_default(key, |globs| Globs::parse(globs, vars));
        Ok(Self {
            domains,
            domains_from_inputs,
            concurrency: table.optional("concurrency", parse_parallelism)?.unwrap_or(16),
            per_host: table.optional("per_host", parse_parallelism)?.unwrap_or(4),
            delay: table.or_default("delay", TomlEntry::duration)?,
            timeout: table.optional("timeout", parse_timeout)?.unwrap_or(DEFAULT_TIMEOUT),
            outage: table.optional("outage", TomlEntry::duration)?.unwrap_or(DEFAULT_OUTAGE),
            proxy: table.or_default("proxy", |proxy| vars.url(proxy, &PROXY_SCHEMES))?,
            contact: table.or_default("contact", |entry| match vars.fill(entry)? {
                text if !text.chars().all(|c| c == ' ' || c.is_ascii_graphic()) => {
                    Err(entry.error("`contact` goes into a header, so it must be plain ASCII"))
                }
                text => Ok(Some(text).filter(|text| !text.is_empty())),
            })?,
            hosts,
            browser_hosts,
            buy_buttons: table.or_default("buy_buttons", |names| {
                let names = vars.fill(names)?;
                Ok(names
                    .split(',')
                    .map(str::trim)
                    .filter(|it| !it.is_empty())
                    .map(String::from)
                    .collect())
            })?,
            secrets: table.or_default("secrets", |all| all.each(|it| parse_secret(it, vars)))?,
            protect: Protection { closed: globs("protect")?, existing: globs("protect_existing")? },
            budget: table.or_default("budget", |budget| Budget::parse(budget, vars))?,
            browser: BrowserRules::parse(&table, vars)?,
        })
    }
}

impl BrowserRules {
    pub fn allows_asset(&self, url: &Url) -> bool {
        self.any_asset_host || self.assets.allows(url)
    }

    pub fn post_only_reads(&self, url: &Url) -> bool {
        self.read_posts.iter().any(|(host, path)| {
            let prefix = path.strip_suffix('*');
            host.as_ref().is_none_or(|host| HostPattern::matching(url).contains(host))
                && prefix.map_or(url.path() == path, |prefix| url.path().starts_with(prefix))
        })
    }

    fn parse(table: &TomlTable, vars: &TaskVars) -> Parsed<Self> {
        let (assets, any_asset_host) =
            table.or_default("assets", |hosts| parse_hosts(hosts, "*", vars))?;
        let mut read_posts = Vec::new();
        for entry in table.or_default("read_posts", TomlEntry::one_or_more)? {
            for endpoint in words(&vars.fill(entry)?) {
                read_posts.push(match Url::parse(endpoint) {
                    _ if endpoint.starts_with('/') => (None, endpoint.to_owned()),
                    Ok(url) if url.has_host() => (HostPattern::of(&url), url.path().to_owned()),
                    _ => {
                        let why = "is neither a path such as /graphql nor a URL";
                        return Err(entry.error(format!("`{endpoint}` {why}")));
                    }
                });
            }
        }
        // Here, text alone is an element's name.
        let element = |entry: TomlEntry| match entry.is_text() {
            true => Ok(ElementSpec::Role { role: None, names: vec![entry.template(&vars.names)?] }),
            false => ElementSpec::parse(entry, &vars.names),
        };
        Ok(Self {
            assets: assets.into_iter().collect(),
            any_asset_host,
            read_posts,
            forbid: table.or_default("forbid", |all| all.one_or_each(element))?,
            pages: table.optional("pages", |pages| pages.number(1..=256))?,
        })
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', ' ']).filter(|word| !word.is_empty())
}

/// A list of hosts, and whether it holds the special word. A variable may hold several, or none.
pub(super) fn parse_hosts(
    entry: TomlEntry,
    special: &str,
    vars: &TaskVars,
) -> Parsed<(Vec<HostPattern>, bool)> {
    let (mut patterns, mut has_special) = (Vec::new(), false);
    for entry in entry.one_or_more()? {
        for name in words(&vars.fill(entry)?) {
            if name == special {
                has_special = true;
            } else {
                patterns.push(parse_host(entry, name)?);
            }
        }
    }
    Ok((patterns, has_special))
}

fn parse_secret(entry: TomlEntry, vars: &TaskVars) -> Parsed<SecretSpec> {
    if entry.is_text() {
        return Ok(SecretSpec { name: entry.string()?, file: None });
    }
    let table = entry.table(&["name", "file"])?;
    let name = table.required("name")?.string()?;
    Ok(SecretSpec { name, file: Some(vars.fill(table.required("file")?)?.into()) })
}

fn parse_host(entry: TomlEntry, name: &str) -> Parsed<HostPattern> {
    let help = "write it as shop.example, *.shop.example or shop.example:8080";
    HostPattern::parse(name)
        .ok_or_else(|| entry.key_error(format!("`{name}` is not a host's name")).help(help))
}

fn parse_parallelism(entry: TomlEntry) -> Parsed<usize> {
    entry.number(1..=MAX_CONCURRENCY)
}

pub(super) fn parse_timeout(entry: TomlEntry) -> Parsed<Duration> {
    match entry.duration()? {
        Duration::ZERO => Err(entry.error("a timeout must be more than zero")),
        timeout => Ok(timeout),
    }
}

fn parse_rules(entry: TomlEntry, vars: &TaskVars) -> Parsed<HostRules> {
    let pace = ["rate", "delay", "per_host", "robots"];
    let pages = ["selectors", "cookies", "headers", "must_show", "browser"];
    let table = entry.table(&[&pace[..], &pages].concat())?;
    let duration = |key| table.optional(key, TomlEntry::duration);
    Ok(HostRules {
        per_host: table.optional("per_host", parse_parallelism)?,
        delay: duration("delay")?.max(table.optional("rate", parse_rate)?),
        ignore_robots: table.optional("robots", TomlEntry::flag)? == Some(false),
        selectors: table.or_default("selectors", parse_selectors)?,
        cookies: table.or_default("cookies", |all| all.each_entry(|it| parse_cookie(it, vars)))?,
        headers: table.or_default("headers", |all| all.each_entry(|it| parse_header(it, vars)))?,
        must_show: table.or_default("must_show", |all| all.one_or_each(|it| vars.fill(it)))?,
        browser: table.optional("browser", TomlEntry::variant)?,
    })
}

fn parse_cookie(entry: TomlEntry, vars: &TaskVars) -> Parsed<(String, String)> {
    let value = vars.fill(entry)?;
    let is_plain = value.chars().all(|c| (c.is_ascii_graphic() || c == ' ') && c != ';');
    if HeaderName::try_from(entry.key).is_err() || !is_plain {
        return Err(
            entry.error("a cookie is plain ASCII with no `;`; write it as the browser stores it")
        );
    }
    Ok((entry.key.to_owned(), value))
}

fn parse_header(entry: TomlEntry, vars: &TaskVars) -> Parsed<(String, String)> {
    let (name, value) = (entry.key.to_lowercase(), vars.fill(entry)?);
    if ["cookie", "host", "content-length", "connection"].contains(&name.as_str()) {
        return Err(entry
            .key_error(format!("`{name}` cannot be set here"))
            .help("a cookie goes in `cookies`"));
    }
    if HeaderName::try_from(&name).is_err() || HeaderValue::try_from(&value).is_err() {
        return Err(entry.error("this cannot be sent as a header"));
    }
    Ok((name, value))
}

/// A rate such as `30/m`, as the gap between two requests.
fn parse_rate(entry: TomlEntry) -> Parsed<Duration> {
    let text = entry.scalar_text()?;
    let gap = text.split_once('/').and_then(|(count, unit)| {
        let period = parse_duration(unit).or_else(|_| parse_duration(&format!("1{}", unit.trim())));
        period.ok()?.checked_div(count.trim().parse().ok()?)
    });
    gap.ok_or_else(|| entry.error("a rate is written as \"2/s\", \"30/m\" or \"500/h\""))
}

fn parse_selectors(entry: TomlEntry) -> Parsed<Selectors> {
    let table = entry.table(&["name", "price", "currency", "availability"])?;
    let selector = |key| table.optional(key, |css| parse_selector(css).and_then(|_| css.string()));
    Ok(Selectors {
        name: selector("name")?,
        price: selector("price")?,
        currency: selector("currency")?,
        availability: selector("availability")?,
        ..Selectors::default()
    })
}
