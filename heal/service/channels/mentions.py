"""Finds where a Markdown text calls heal, as against quoting someone who did."""

import re

from markdown_it import MarkdownIt

_MARKDOWN = MarkdownIt().disable(["link", "image", "emphasis"])
"""Those rules quote nothing, and take a second on a comment full of brackets."""
_QUOTING_TAG = re.compile(r"<(/?)(?:code|pre|blockquote)\b", re.IGNORECASE)


def around_mention(text: str, name: str) -> tuple[str, str] | None:
    """What stands before and after the first mention that is in no quotation, code or HTML comment."""
    mention = re.compile(rf"(?<![\w/@.\\-])@{re.escape(name)}(?:\[bot\])?(?![\w/@-]|\.\w)", re.IGNORECASE | re.ASCII)
    if not mention.search(text):
        return None
    # The parser keeps no positions within a line, so each mention carries its own through it.
    tagged, depth = mention.sub(lambda found: f"\ue000{found.start()}\ue001", text.replace("\ue000", " ")), 0
    for block in _MARKDOWN.parse(tagged):
        for token in block.children or [block]:
            if token.type.startswith("blockquote"):
                depth += token.nesting
            elif token.type.startswith("html"):
                depth = max(0, depth + sum(-1 if slash else 1 for slash in _QUOTING_TAG.findall(token.content)))
            elif token.type == "text" and not depth:
                tag = re.search("\ue000(\\d{1,9})\ue001", token.content)
                if found := tag and mention.match(text, int(tag[1])):
                    return text[: found.start()], text[found.end() :]
    return None
