"""The home page: the README, rearranged for a reader who has not come to install anything."""

import re
from pathlib import Path
from typing import Any

import yaml

_FINDINGS = re.compile(r"## .*\b(found|findings)\b", re.IGNORECASE)


def home(root: Path) -> str:
    """The opening paragraph, the papers of `CITATION.cff`, the findings, and then the rest."""
    opening, *sections = re.split(r"(?m)^(?=## )", (root / "README.md").read_text("utf-8"))
    title, question, *commands = opening.split("\n\n")
    papers = yaml.safe_load((root / "CITATION.cff").read_text("utf-8"))["references"]
    blocks = [
        title,
        question,
        "It replicates and extends these papers:",
        "\n".join(map(_entry, papers)),
        *filter(_FINDINGS.match, sections),
        "## Running it",
        *commands,
        *(section for section in sections if not _FINDINGS.match(section)),
    ]
    return "\n\n".join(blocks)


def _entry(paper: dict[str, Any]) -> str:
    authors = " & ".join(f"{a['family-names']}, {a['given-names']}" for a in paper["authors"])
    link = f"[{paper['title']}](https://doi.org/{paper['doi']})"
    return f"- {authors} ({paper['year']}). {link}. *{paper['journal']}, {paper['volume']}*."
