//! `css()` in `rows` and `next`.

use crate::support::{Project, Reply, Server, cells};

const TASK: &str = r#"
    inputs.key = "url"
    inputs.http.url = "{{ vars.api }}/list/1"
    inputs.next = "css(reply, 'a[rel=next]', 'href')"
    inputs.rows = """css(reply, 'tr', 'outerHTML').map(row, {
        'url': resolve(reply.url, css(row, 'a', 'href')[0]), 'price': css(row, 'td')[1]})"""
    done_when.output.price = "money(item.price).amount"
    done_when.checks.priced = "money(item.price).amount > 0""#;

fn page(number: usize, links: &[usize]) -> Reply {
    let links: String =
        links.iter().map(|it| format!("<a rel=next href='{it}'>more</a>")).collect();
    Reply::html(format!(
        "<table><tr><td><a href='../p/{number}'>P</a><td> £{number}.50 </table>{links}"
    ))
}

#[test]
fn a_table_is_read_page_after_page() {
    let server = Server::start(|request| match request.number() {
        1 => page(1, &[2, 2]),
        last => page(last, &[]),
    });
    let project = Project::calling(&server, TASK);
    project.run("run task.toml").exits(0);
    let expected = [1, 2].map(|it| format!("{} {it}.50", server.url(&format!("/p/{it}"))));
    assert_eq!(cells(&project.rows(), &["key", "price"]), expected);
}

#[test]
fn two_different_links_to_the_next_page_stop_the_listing() {
    let server = Server::start(|_| page(1, &[2, 3]));
    Project::calling(&server, TASK).run("run task.toml").exits(4).prints("could be any of");
}

#[test]
fn rows_that_are_single_values_are_the_keys() {
    let server = Server::start(|request| match request.number() {
        1 => page(1, &[2]),
        last => page(last, &[]),
    });
    let paging = TASK.split("inputs.rows").next().unwrap().replace("url\"\n", "id\"\n");
    for (rows, keys) in [
        ("css(reply, 'td a', 'href')", ["../p/1", "../p/2"]),
        ("[int(reply.url.split('/')[4])]", ["1", "2"]),
    ] {
        let task =
            format!("{paging}inputs.rows = \"{rows}\"\ndone_when.checks.any = \"item.id != null\"");
        let project = Project::calling(&server, &task);
        project.run("run task.toml").exits(0);
        assert_eq!(cells(&project.rows(), &["key"]), keys);
    }
}

#[test]
fn a_login_or_a_bot_check_is_not_the_last_page() {
    let paged_stage = r#"
        [[stage]]
        name = "pages"
        http.url = "{{ vars.api }}/list/1"
        next = "css(reply, 'a[rel=next]', 'href')"
        checks.any = "pages.results.exists(page, size(css(page, 'tr')) > 0)""#;
    for wall in ["<title>Sign in</title><input type=password>", "<title>Just a moment...</title>"] {
        let server = Server::start(move |request| match request.number() {
            1 => page(1, &[2]),
            _ => Reply::html(wall),
        });
        Project::calling(&server, TASK)
            .run("run task.toml")
            .exits(4)
            .prints("page 2 of the inputs");
        let project = Project::calling(&server, paged_stage);
        project.run("run task.toml").exits(3);
        assert_eq!(cells(&project.rows(), &["reason"]), ["blocked"]);
    }
    let server = Server::start(|request| {
        let next = if request.number() == 1 { "<a rel=next href=2>more</a>" } else { "" };
        let title = format!("<title>Questions on captcha, page {}</title>", request.number());
        Reply::html(format!("{title}<table><tr><td>Access denied</table>{next}"))
    });
    Project::calling(&server, paged_stage).run("run task.toml").exits(0);
}
