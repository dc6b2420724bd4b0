"""Reads the manual's Markdown."""

import re
from collections import Counter

from harness import ROOT
from markdown_it import MarkdownIt

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def name_of(page):
    return str(page.relative_to(ROOT))


def tokens(page, *types):
    """Yields the page's block and inline tokens of the given types, in order."""
    for block in MarkdownIt().enable("table").parse(page.read_text()):
        yield from (token for token in [block, *(block.children or ())] if token.type in types)


def code_blocks(page, *languages):
    return [block.content for block in tokens(page, "fence") if block.info in languages]


def links(page):
    found = tokens(page, "link_open", "image")
    return [token.attrGet("href") or token.attrGet("src") for token in found]


def anchors(page):
    """Returns the anchors of the page's headings, as GitHub names them."""
    names = Counter()
    stream = tokens(page, "heading_open", "inline")
    for token in stream:
        if token.type == "heading_open":
            title = "".join(part.content for part in next(stream).children)
            names[re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")] += 1
    return {f"{name}-{n}" if n else name for name, count in names.items() for n in range(count)}
