//! The dashboard's files, built into the binary.

use axum::{Router, http::header, routing::get};

macro_rules! files {
    ($($name:literal),+ $(,)?) => { [$((concat!("/", $name), include_str!(concat!("page/", $name)))),+] };
}

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let files = files![
        "icon.svg",
        "base.css",
        "views.css",
        "api.js",
        "bill.js",
        "chart.js",
        "compare.js",
        "dom.js",
        "fields.js",
        "format.js",
        "main.js",
        "money.js",
        "overview.js",
        "parts.js",
        "requests.js",
        "settings.js",
        "statement.js",
        "tools.js",
        "trial.js",
        "verdicts.js",
        "welcome.js",
        "why.js",
    ];
    let index = ("/", include_str!("page/index.html"));
    let example = ("/example.json", crate::pipeline::EXAMPLE_TOOLS);
    files
        .into_iter()
        .chain([index, example])
        .fold(Router::new(), |router, (path, text)| {
            let kind = match path.rsplit('.').next() {
                Some("js") => "text/javascript; charset=utf-8",
                Some("css") => "text/css; charset=utf-8",
                Some("svg") => "image/svg+xml",
                Some("json") => "application/json",
                _ => "text/html; charset=utf-8",
            };
            router.route(path, get(([(header::CONTENT_TYPE, kind)], text)))
        })
}
