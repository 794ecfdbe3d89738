//! The sandbox's web site: an app with a bundle and a login, and a blog with an API of its own.

use std::collections::{BTreeMap, HashSet};

use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use quick_xml::escape::escape;
use serde_json::{Value as Json, json};

use super::{API_KEY, Reply, Request, error, new_token, respond};

const USER: &str = "smoke@example.com";
pub const PASSWORD: &str = "practice-password";
pub const FIRST_BUILD: &str = "build-41";

/// The state of the practice site.
pub struct Site {
    build: String,
    tokens: HashSet<String>,
    posts: BTreeMap<String, Json>,
}

impl Site {
    pub fn new() -> Self {
        let welcome = json!({ "slug": "welcome", "title": "Welcome", "body": "The first post." });
        Self {
            build: FIRST_BUILD.to_owned(),
            tokens: HashSet::new(),
            posts: [("welcome".to_owned(), welcome)].into(),
        }
    }

    /// `None` if the path is not the site's.
    pub fn answer(&mut self, request: &Request) -> Option<Response> {
        let body = request.body;
        Some(match (request.method, request.path.as_slice()) {
            ("GET", [""]) => page("Practice app", r#"<script src="assets/app.js"></script>"#),
            ("GET", ["assets", "app.js"]) => {
                let script = format!("document.body.append({});\n", json!(self.build));
                ([(header::CONTENT_TYPE, "text/javascript")], script).into_response()
            }
            ("GET", ["sources", number @ ("1" | "2" | "3")]) => {
                page(&format!("Source {number}"), "")
            }
            ("GET", ["blog", slug]) => match self.posts.get(*slug) {
                Some(post) => {
                    let field = |name: &str| post[name].as_str().unwrap_or_default();
                    page(field("title"), &format!("<p>{}</p>", escape(field("body"))))
                }
                None => (StatusCode::NOT_FOUND, page("No such post", "")).into_response(),
            },
            ("POST", ["deploy"]) => respond(self.deploy(body)),
            ("POST", ["api", "login"]) => respond(self.log_in(body)),
            ("GET", ["api", "me"]) => respond(match request.token {
                Some(token) if self.tokens.contains(token) => {
                    (StatusCode::OK, json!({ "email": USER }))
                }
                _ => error(StatusCode::UNAUTHORIZED, "log in first"),
            }),
            (_, ["api", "posts", slug @ ..]) => respond(self.blog(request, slug)),
            _ => return None,
        })
    }

    fn deploy(&mut self, body: &Json) -> Reply {
        let Some(build) = body["build"].as_str() else {
            return error(StatusCode::BAD_REQUEST, r#"send JSON such as {"build": "build-42"}"#);
        };
        build.clone_into(&mut self.build);
        (StatusCode::OK, json!({ "build": build }))
    }

    fn log_in(&mut self, body: &Json) -> Reply {
        if body["email"] != USER || body["password"] != PASSWORD {
            return error(StatusCode::UNAUTHORIZED, "wrong email or password");
        }
        let token = new_token();
        self.tokens.insert(token.clone());
        (StatusCode::OK, json!({ "token": token }))
    }

    fn blog(&mut self, request: &Request, slug: &[&str]) -> Reply {
        let found = |post: Option<Json>| match post {
            Some(post) => (StatusCode::OK, post),
            None => error(StatusCode::NOT_FOUND, "no such post"),
        };
        match (request.method, slug, request.body["slug"].as_str()) {
            _ if request.token != Some(API_KEY) => error(StatusCode::UNAUTHORIZED, "wrong token"),
            ("GET", [slug], _) => found(self.posts.get(*slug).cloned()),
            ("DELETE", [slug], _) => found(self.posts.remove(*slug)),
            ("POST", [], Some(slug)) if self.posts.contains_key(slug) => {
                error(StatusCode::PRECONDITION_FAILED, "the slug is taken")
            }
            ("POST", [], Some(slug)) => {
                self.posts.insert(slug.to_owned(), request.body.clone());
                (StatusCode::CREATED, request.body.clone())
            }
            _ => error(
                StatusCode::BAD_REQUEST,
                "a post can be created with a slug, read and deleted",
            ),
        }
    }
}

fn page(title: &str, html: &str) -> Response {
    let title = escape(title);
    Html(format!("<!doctype html>\n<title>{title}</title>\n<h1>{title}</h1>\n{html}\n"))
        .into_response()
}
