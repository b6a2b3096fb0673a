"""What is generated from the options' declarations: canonical values and their hash, the schema and the reference.

`python -m edge.config.reference` prints docs/options.md.
"""

import hashlib
import json
from typing import Any, Dict, Iterator, Type

from edge.config.options import Config
from edge.config.parsing import Schema
from edge.config.sections import REQUIRED, Option, Section, SectionOf, subsection
from edge.config.tree import join_keys

_INTRODUCTION = """\
# Options

<!-- Generated: python -m edge.config.reference > docs/options.md -->

[configuration.md](configuration.md) explains the file, its layers and how values are written."""


def canonical(config: Config) -> Dict[str, Any]:
    """Returns every option's value in one spelling, without secrets."""
    return SectionOf(Config).show(config)


def config_sha256(config: Config) -> str:
    """Hashes a configuration without `device` and the passwords, so that the units of a fleet agree."""
    values = SectionOf(Config).fingerprint(config.replace(device=None))
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def json_schema() -> Schema:
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "edge", **SectionOf(Config).schema()}


def _meaning_cell(declared: Option) -> str:
    return declared.doc.replace("<", "&lt;")


def _default_cell(declared: Option) -> str:
    if declared.default is REQUIRED:
        return "required"
    if declared.default is None:
        return ""
    text = json.dumps(declared.kind.show(declared.default)).strip('"')
    return f"`{text}`"


def _tables(section: Type[Section], prefix: str) -> Iterator[str]:
    """Yields the lines of a table of the section's plain options, then a heading and tables for each subsection."""
    options = section.declarations()
    plain = {name: declared for name, declared in options.items() if not subsection(declared.kind)}
    if plain:
        yield "\n| Key | Values | Default | Meaning |\n|---|---|---|---|"
    for name, declared in plain.items():
        yield f"| `{name}` | {declared.kind.summary} | {_default_cell(declared)} | {_meaning_cell(declared)} |"
    for name, declared in options.items():
        below = subsection(declared.kind)
        if below:
            key = join_keys(prefix, name) + below.key_suffix
            heading = "###" if prefix else "##"
            yield f"\n{heading} `{key}`\n\n{_meaning_cell(declared)}"
            yield from _tables(below.section, key)


def markdown() -> str:
    return "\n".join([_INTRODUCTION, *_tables(Config, "")])


if __name__ == "__main__":
    print(markdown())
