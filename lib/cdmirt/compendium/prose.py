"""Prose whose numbers are computed."""

import re
from inspect import cleandoc

from IPython.display import display

# All ASCII punctuation but commas and the hyphens inside words, which mean nothing to Markdown.
_MARKUP = re.compile(r"(?!,|(?<=\w)-\w)[!-/:-@\[-`{-~]")


def say(markdown: str) -> None:
    """Show a paragraph of Markdown. Pass any name from a user's file through `as_text` first."""
    text = cleandoc(markdown)
    display({"text/markdown": text, "text/plain": text}, raw=True)


def as_text(value: object) -> str:
    """Markdown that shows `value` as it is written, be it `<b>`, `$x$` or `*`."""

    def escape(match: re.Match[str]) -> str:
        entity = f"&#{ord(match[0])};"
        # MathJax reads the finished page, but does not look for a formula across elements.
        return f"<span>{entity}</span>" if match[0] in "$\\" else entity

    return _MARKUP.sub(escape, " ".join(str(value).split()))
