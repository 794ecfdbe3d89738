//! Mozilla's Public Suffix List.

/// The name that a host is registered under: `shop.co.uk` for `www.shop.co.uk`.
pub fn registrable_domain(host: &str) -> Option<&str> {
    psl::domain_str(host)
}
