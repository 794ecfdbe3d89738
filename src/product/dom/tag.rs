//! The kinds of element that the reader tells apart.

use strum::EnumString;

/// An element's kind. Each variant is the HTML tag of that name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "lowercase")]
#[rustfmt::skip]
pub enum Tag {
    A, Address, Area, Article, Aside, B, Base, Blockquote, Body, Br, Button, Caption, Center, Col,
    Datalist, Dd, Del, Details, Dialog, Div, Dl, Dt, Embed, Fieldset, Figcaption, Figure, Font,
    Footer, Form, Frame, H1, H2, H3, H4, H5, H6, Head, Header, Hr, Html, Iframe, Img, Input, Label,
    Li, Link, Main, Menu, Meta, Nav, Noembed, Noscript, Ol, Optgroup, Option, P, Param, Pre, S,
    Script, Section, Select, Source, Span, Strike, Strong, Style, Summary, Sup, Svg, Table, Tbody,
    Td, Template, Textarea, Tfoot, Th, Thead, Title, Tr, Track, Ul, Wbr, Xmp,
    /// Any other, such as a custom element.
    Other,
}

impl Tag {
    /// The kind that has this name, which is in lower case.
    pub fn named(name: &str) -> Self {
        name.parse().unwrap_or(Self::Other)
    }

    pub fn is_heading(self) -> bool {
        matches!(self, Self::H1 | Self::H2 | Self::H3 | Self::H4 | Self::H5 | Self::H6)
    }

    pub fn is_cell(self) -> bool {
        matches!(self, Self::Td | Self::Th)
    }

    /// Whether the element starts a line of its own.
    #[rustfmt::skip]
    pub fn is_block(self) -> bool {
        use Tag::*;
        self.is_heading() || matches!(
            self,
            Address | Article | Aside | Blockquote | Body | Br | Center | Dd | Details | Dialog
                | Div | Dl | Dt | Fieldset | Figcaption | Figure | Footer | Form | Header | Hr | Li
                | Main | Nav | Ol | Option | P | Pre | Section | Select | Summary | Table | Td | Th
                | Tr | Ul
        )
    }

    /// Whether the element has no content and no end tag.
    #[rustfmt::skip]
    pub(super) fn is_void(self) -> bool {
        use Tag::*;
        matches!(
            self,
            Area | Base | Br | Col | Embed | Frame | Hr | Img | Input | Link | Meta | Param | Source
                | Track | Wbr
        )
    }

    /// Whether its content is not markup, or not for a shopper with a browser.
    pub(super) fn has_raw_text(self) -> bool {
        use Tag::*;
        matches!(self, Script | Style | Title | Textarea | Iframe | Noembed | Xmp)
    }
}
