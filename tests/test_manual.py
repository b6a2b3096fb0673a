"""Checks the manual's links and examples, and the mentions of its pages in other files."""

import re

from edge.config.load import load
from tests.helpers import ROOT

README = ROOT / "README.md"
DOCS = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [README, *DOCS]


def text_of(page):
    return page.read_text(encoding="utf-8")


def anchors_of(page):
    """Returns the anchor that GitHub gives each heading."""
    prose = re.sub(r"(?ms)^```.*?^```", "", text_of(page))
    headings = re.findall("(?m)^#+ (.*)", prose)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def links_of(page):
    """Yields the target file and the anchor, which may be empty, of each link into the repository."""
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = (page.parent / path).resolve() if path else page
        yield target, anchor


def test_every_link_leads_to_exactly_one_place():
    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for target, anchor in links_of(page):
            if not target.exists() or (anchor and anchors_of(target).count(anchor) != 1):
                broken.append((page.name, target.name, anchor))
    assert broken == []


def test_every_page_is_linked_from_another():
    linked = {target for page in PAGES for target, _ in links_of(page) if target != page}
    assert set(DOCS) - linked == set()


def test_every_page_that_a_message_or_a_comment_names_exists():
    mentions = set()
    for folder in (".ci", "ansible", "config", "edge", "models", "scripts", "systemd", "tests"):
        for path in (ROOT / folder).rglob("*"):
            if path.is_file() and path.suffix != ".pyc":
                mentions.update((path, page.decode()) for page in re.findall(rb"docs/[\w/-]+\.md", path.read_bytes()))
    assert len(mentions) > 10
    assert [(path, page) for path, page in mentions if not (ROOT / page).exists()] == []


def test_every_test_file_that_a_page_names_exists():
    named = set()
    for page in PAGES:
        text = text_of(page)
        named.update(re.findall(r"\btests/[\w/]+\.py", text))
        named.update(module.replace(".", "/") + ".py" for module in re.findall(r"-m (tests[\w.]+\w)", text))
    assert len(named) > 10
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_every_source_file_that_the_architecture_names_exists():
    text = text_of(ROOT / "docs/architecture.md")
    named = set(re.findall(r"`(?:edge/)?((?!tests/)\w+/[\w/]+\.(?:py|cuh?))`", text)) - {
        "outputs/tally.py"
    }  # an example
    assert len(named) > 20
    assert [path for path in named if not (ROOT / "edge" / path).exists()] == []


def test_every_example_configuration_is_valid(tmp_path):
    """The guides are left to guides/, and Home Assistant's automations to outputs/test_home_assistant.py."""
    examples = []
    for page in [README, *ROOT.glob("docs/*.md")]:
        for example in re.findall(r"(?ms)^```yaml\n(.*?)^```", text_of(page)):
            if not example.startswith("triggers:"):
                examples.append((page, example))
    assert len(examples) > 10
    for page, example in examples:
        file = tmp_path / f"{page.stem}.yaml"  # an error then names the page
        file.write_text(example, encoding="utf-8")
        load(file, portable=True)
