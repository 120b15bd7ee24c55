//! The Markdown, as a parser of GitHub's dialect reads it.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::json;

use super::Versions;

const NAMES: [&str; 8] = [
    "a|b",
    r"a\|b\",
    "`a`` @octocat",
    "</details><img src=x>",
    "[link](https://example.com) #1",
    "**a** _b_ ~~c~~ &amp; :+1:",
    " a ",
    "```",
];

#[test]
fn names_stay_text() {
    let versions = Versions::new();
    for name in NAMES.into_iter().chain(["a\n\n# b"]) {
        for (file, run) in [("old.json", "none 20"), ("new.json", "query 20")] {
            versions.save(file, run);
            let renamed = ["\"db.query\"", "\"queue.depth\""]
                .into_iter()
                .fold(versions.text_of(file), |text, old| {
                    text.replace(old, &json!(name).to_string())
                });
            std::fs::write(versions.0.path(file), renamed).unwrap();
        }
        assert_eq!(versions.diff_saved(&["--fail-over", "20%", "-o", "pr.md"]).status, Some(1));
        let markdown = versions.text_of("pr.md");
        assert_eq!(markdown, versions.diff_saved(&["--fail-over", "20%", "--markdown"]).stdout);

        let shown = name.replace('\n', r"\n");
        let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_GFM;
        let (mut is_in_table, mut uses) = (false, [0; 2]);
        for event in Parser::new_ext(&markdown, options) {
            match event {
                Event::Start(Tag::Table(_)) => is_in_table = true,
                Event::End(TagEnd::Table) => is_in_table = false,
                Event::Code(code) => uses[usize::from(is_in_table)] += u32::from(*code == shown),
                Event::Text(text) => {
                    assert!(!text.contains(['@', '`', '|', '<', '#']), "{markdown}")
                }
                Event::Html(html) => assert!(!html.contains("img"), "{markdown}"),
                Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::CodeBlock(_)) => {
                    panic!("{event:?} in {markdown}")
                }
                _ => {}
            }
        }
        // In the gate's failure and the three causes; as a span and as a counter.
        assert_eq!(uses, [7, 2], "{markdown}");
        assert!(markdown.starts_with("### Span comparison failed: 3 worse, 1 not judged\n"));
    }
}
