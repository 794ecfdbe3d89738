//! What a redirect says of the POST that it answers, when it would be followed with a GET.

use url::Url;

/// A redirect that is not the usual answer to a form that was taken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moved {
    /// The address has moved, so the request made nothing.
    Certainly,
    /// Servers send this both for an address that has moved and for a form that was taken.
    Possibly,
}

impl Moved {
    /// By RFC 9110, only 301 and 302 may turn a POST into a GET without having processed it.
    pub fn of(method: &str, status: u16, from: &Url, to: &Url) -> Option<Self> {
        match (method, status) {
            ("POST", 301) => Some(Self::Certainly),
            ("POST", 302) => Self::of_found(from, to),
            _ => None,
        }
    }

    /// A 302 means a move only when it leads to another spelling of the same address.
    fn of_found(from: &Url, to: &Url) -> Option<Self> {
        let same_path = from.path().trim_end_matches('/') == to.path().trim_end_matches('/');
        let is_respelled = from.origin() != to.origin() || from.path() != to.path();
        let has_new_query = to.query().is_some() && to.query() != from.query();
        if !same_path || !is_respelled || has_new_query {
            return None;
        }
        // An application behind a proxy may not know that it is served over HTTPS.
        let drops_tls = from.scheme() == "https" && to.scheme() == "http";
        let drops_part = to.path().len() < from.path().len() || to.query() != from.query();
        // A form service sends its visitor back to a home page.
        let leads_home = to.path() == "/" && bare_host(from) != bare_host(to);
        if drops_tls || drops_part || leads_home {
            Some(Self::Possibly)
        } else {
            Some(Self::Certainly)
        }
    }
}

fn bare_host(url: &Url) -> Option<&str> {
    url.host_str().map(|host| host.trim_start_matches("www."))
}

#[cfg(test)]
mod tests {
    use super::Moved::{self, Certainly, Possibly};

    #[test]
    fn a_302_is_a_move_only_to_another_spelling_of_the_address() {
        for (from, to, expected) in [
            ("http://a.test/orders?x=1", "https://a.test/orders?x=1", Some(Certainly)),
            ("https://a.test/orders", "https://b.test/orders", Some(Certainly)),
            ("https://a.test/orders", "https://a.test/orders/", Some(Certainly)),
            ("http://a.test/", "https://www.a.test/", Some(Certainly)),
            ("https://a.test/orders", "http://a.test/orders", Some(Possibly)),
            ("https://a.test/orders/", "https://a.test/orders", Some(Possibly)),
            ("http://a.test/orders?x=1", "https://a.test/orders", Some(Possibly)),
            ("https://forms.test/", "https://a.test/", Some(Possibly)),
            ("https://a.test/orders", "https://a.test/orders", None),
            ("https://a.test/orders?x=1", "https://a.test/orders", None),
            ("https://a.test/orders", "https://a.test/orders/?sent=1", None),
            ("http://a.test/orders", "https://a.test/orders/7", None),
        ] {
            let moved = Moved::of("POST", 302, &from.parse().unwrap(), &to.parse().unwrap());
            assert_eq!(moved, expected, "{from} to {to}");
        }
    }
}
