use super::*;

const URLS: [&str; 2] = ["https://a.example/p?ids=1,2;c=3#top", "https://b.example/2"];

#[test]
fn urls_are_found_however_they_are_listed() {
    for template in [
        "<a>\n<b>\n",
        "URL\r\n<a> \r\n\r\n<b>",
        "Product link\n<a>\n<b>\n",
        "To check, this week\n\nLink\n<a>\n<b>\n",
        "# shops, by size\n<a>\n# the other; later\n<b>  # new\n",
        "url\n# note\n<a>\n<b>\n",
        "\"<a>\"\n\"<b>\"\n",
        "Name\tPage\nMug\t<a>\nTea\t<b>\n",
        "Page,Name\n\"<a>\",Mug\n<b>,Tea\n",
        "Report\nType,Page\nURL,\"<a>\"\nURL,<b>\n",
        "Source,https://c.example/\n\nsku,url\n1,\"<a>\"\n# note\n2,<b>\n",
        "<a>\tMug\n<b>\tTea\n",
        "1,\"<a>\"\n2,<b>\n",
        "[\"<a>\", \"<b>\"]",
        "{\"urls\": [\"<a>\", \" <b> \"]}",
        "[{\"link\": \"<a>\"}, {\"link\": \"<b>\"}]",
    ] {
        let read = read(template.replace("<a>", URLS[0]).replace("<b>", URLS[1]), &keyed(&["url"]));
        assert_eq!(read.keys(), URLS, "{template:?}");
        assert_eq!(read.column("url"), URLS, "{template:?}");
    }
}

#[test]
fn a_comma_in_every_url_is_still_part_of_it() {
    let read = read("https://a.example/@1,2\nhttps://a.example/@3,4\n", &keyed(&["url"]));
    assert_eq!(read.keys(), ["https://a.example/@1,2", "https://a.example/@3,4"]);
    read.assert_note("each line was read as one URL");
}

#[test]
fn a_column_under_another_name_is_noted() {
    let read = read("sku,Page\n1,https://a.example/\n", &keyed(&["url"]));
    assert_eq!(read.columns, ["sku", "url"]);
    read.assert_note(r#"took the column "Page" as "url""#);
}

#[test]
fn several_columns_of_urls_are_named() {
    let text = "page,image\nhttps://a.example/,https://a.example/1.png\n";
    assert_refused(text, &keyed(&["url"]), r#"several columns of URLs: "page", "image""#);
    assert_eq!(read(text, &keyed(&["url", "image"])).keys(), ["https://a.example/"]);
}

#[test]
fn a_malformed_or_missing_url_stops_nothing() {
    let list = read("htp:/a.example\nnot a url\n#N/A\nhttps://b.example/\n", &keyed(&["url"]));
    assert_eq!(list.keys(), ["htp:/a.example", "not a url", "#N/A", "https://b.example/"]);
    let table = read("sku,url\nA,\nB,https://b.example/\nC,\n", &keyed(&["url"]));
    assert_eq!(table.keys(), ["row 2", "https://b.example/", "row 4"]);
}
