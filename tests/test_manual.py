"""The manual's links, and the mentions of it elsewhere."""

import re

from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]


def anchors(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall("(?m)^#+ (.*)", prose)]


def test_every_link_leads_to_one_place_and_every_page_has_one():
    linked, broken = set(), []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = (page.parent / path).resolve() if path else page
            linked.update({target} - {page})
            if not target.exists() or (anchor and anchors(target).count(anchor) != 1):
                broken.append((page.name, path, anchor))
    assert broken == [] and linked >= set(PAGES[1:])


def test_every_page_that_a_message_or_a_comment_names_exists():
    folders = (".ci", "ansible", "config", "edge", "models", "scripts", "systemd", "tests")
    files = [path for name in folders for path in (ROOT / name).rglob("*") if path.is_file() and path.suffix != ".pyc"]
    named = {(path, page.decode()) for path in files for page in re.findall(rb"docs/[\w/-]+\.md", path.read_bytes())}
    assert len(named) > 10 and [pair for pair in named if not (ROOT / pair[1]).exists()] == []
