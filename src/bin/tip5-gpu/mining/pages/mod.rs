//! The web pages. Each is served as one file, which loads nothing from elsewhere.

/// Joins a page's markup, the styles and the scripts. The scripts become one module, so each sees
/// what those before it declare.
macro_rules! page {
    ($markup:literal, [$($style:literal),+], [$($script:literal),+]) => {
        concat!(
            include_str!($markup),
            "<style>\n", $(include_str!($style),)+ "</style>\n",
            "<script type=\"module\">\n", $(include_str!($script),)+ "</script>\n</html>\n",
        )
    };
}

pub const DASHBOARD: &str = page!(
    "dashboard.html",
    ["common.css", "dashboard.css"],
    [
        "format.js",
        "dom.js",
        "dashboard-figures.js",
        "dashboard-rigs.js",
        "dashboard.js"
    ]
);
pub const MEMBER_PAGE: &str = page!(
    "member.html",
    ["common.css", "member.css"],
    ["format.js", "dom.js", "member.js"]
);
