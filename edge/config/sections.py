"""Sections of options. One declaration gives an option's default, its check and its text in the reference."""

import re
from typing import Any, Dict, Iterator, NamedTuple, Optional, Tuple, Type

from edge.config.parsing import FAILED, Kind, ParseContext, Schema
from edge.config.scalars import DECIMAL_COMMA, NAME_PATTERN, NO_SECRET, Secret, check_name
from edge.config.tree import Node, Place, Problem, WrittenName, join_keys
from edge.core.errors import UserError, suggest
from edge.util.quoting import shortened

REQUIRED: Any = object()  # the default of an option that must be given
Conflicts = Iterator[Tuple[str, str]]  # for each fault, the option's name or dotted path, and the message
_WORDS_FOR_OFF = ("off", "false", "no", "none", "never")
_USE_DEFAULT = object()  # the result of reading an entry that gives its option no value


class Option(NamedTuple):
    kind: Kind
    default: Any
    doc: str
    null_is_off: bool  # null is a value of its own, rather than a return to the default
    restarts_capture: bool  # the camera's capture process uses the option, so a change needs a new process


def option(kind: Kind, default: Any, doc: str, null_is_off: bool = False, restarts_capture: bool = False) -> Any:
    """Declares an option. The result is typed Any, so that the attribute can be annotated with its value's type."""
    return Option(kind, default, doc, null_is_off, restarts_capture)


def section(section_type: Type["Section"], doc: str, off: bool = False) -> Any:
    """Declares a subsection. With `off`, its value is None until the user gives one of its options."""
    return option(SectionOf(section_type), None if off else section_type(), doc)


class Section:
    """A group of options. A subclass declares them as class attributes, and an instance holds their values.

    An instance is never changed: `replace` returns a new one.
    """

    def __init__(self, **values: Any) -> None:
        defaults = {name: declared.default for name, declared in self.declarations().items()}
        self.__dict__.update(defaults, **values)

    @classmethod
    def declarations(cls) -> Dict[str, Option]:
        return {name: value for name, value in vars(cls).items() if isinstance(value, Option)}

    def replace(self, **values: Any) -> Any:
        return type(self)(**{**vars(self), **values})

    def conflicts(self) -> Conflicts:
        """Yields the faults that involve several options. It runs even if some values are not `all_known`."""
        return iter(())

    def ineffective_entries(self) -> Conflicts:
        """Yields the named subsections, such as `lines.door`, that can have no effect because of other options."""
        return iter(())

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({SectionOf(type(self)).show(self)})"


def _is_absent(node: Node) -> bool:
    """Tells whether a node holds nothing but nulls and empty sections."""
    if isinstance(node.value, dict):
        return all(map(_is_absent, node.value.values()))
    return node.value is None


def entries_of(node: Node, example: str) -> Dict[str, Node]:
    """Returns the entries of a mapping. For any other node, it raises a UserError that gives `example`."""
    if isinstance(node.value, str) and ":\xa0" in node.value:
        raise UserError("a no-break space follows a colon below it, as in pasted text; retype that space")
    if not isinstance(node.value, dict):
        raise UserError(f"expected settings below it, such as `{example}`; indent them, with a space after each colon")
    return node.value


def _read_option(declared: Option, entry: Node, key: str, context: ParseContext) -> Any:
    """Returns the value that an entry gives its option, or else _USE_DEFAULT."""
    is_empty = entry.value == {}
    if isinstance(declared.kind, Secret) and (entry.blank_at or is_empty) and not context.last_good:
        context.problems.append(Problem(entry.blank_at or entry.place, key, NO_SECRET))
        return FAILED
    if entry.value is None:
        return None if declared.null_is_off else _USE_DEFAULT
    if declared.null_is_off and isinstance(entry.value, str) and entry.value.lower() in _WORDS_FOR_OFF:
        context.problems.append(Problem(entry.place, key, "to turn this off, write null"))
        return _USE_DEFAULT
    if is_empty:
        if isinstance(declared.kind, SectionOf) and declared.default is None:
            remedy = f"give one of {', '.join(declared.kind.section.declarations())}, or remove it"
            context.warnings.append(Problem(entry.place, key, f"empty, so it is off; {remedy}"))
        return _USE_DEFAULT
    value = context.read(declared.kind, entry, key)
    return _USE_DEFAULT if value is None else value


def _check_across_options(section: Section, node: Node, key: str, context: ParseContext) -> None:
    for path, message in section.conflicts():
        context.problems.append(Problem(_place_of(path, node), join_keys(key, path), message))
    if context.last_good:
        return  # an older release may have accepted ineffective entries, and the rest of its settings must still run
    for path, message in section.ineffective_entries():
        context.problems.append(Problem(_place_of(path, node), join_keys(key, path), message))


def _place_of(path: str, node: Node) -> Place:
    """Returns where the option at a dotted path was written, or else the nearest section above it."""
    for name in path.split("."):
        if not isinstance(node.value, dict) or name not in node.value:
            break
        node = node.value[name]
    return node.place


class SectionOf(Kind):
    """The kind of an option whose value is a section."""

    def __init__(self, section: Type[Section]) -> None:
        self.section = section

    def read(self, node: Node, key: str, context: ParseContext) -> Any:
        """Returns the section, or None if it is empty, since an empty section equals an absent one."""
        options = self.section.declarations()
        first_option = list(options)[0]
        values: Dict[str, Any] = {}
        for name, entry in entries_of(node, f"{first_option}: ...").items():
            if name not in options:
                context.problems.append(self._explain_unknown_key(name, entry, key))
                continue
            value = _read_option(options[name], entry, join_keys(key, name), context)
            if value is not _USE_DEFAULT:
                values[name] = value
        if not values and _is_absent(node):
            return None
        for name, declared in options.items():
            if declared.default is REQUIRED and name not in values:
                values[name] = FAILED
                context.problems.append(Problem(node.place, join_keys(key, name), f"missing; add it. {declared.doc}"))
        section = self.section(**values)
        _check_across_options(section, node, key, context)
        return section

    def _explain_unknown_key(self, name: str, entry: Node, key: str) -> Problem:
        """Names the likeliest slip behind a key. A key that may be a piece of a password is not quoted."""
        if entry.value == {} and re.fullmatch(r"[0-9]+\s*[a-zA-Z]*", name):  # {min_score: 0,5} has the key "5"
            return Problem(entry.place, key, f"a comma cut a number in two before {name}; {DECIMAL_COMMA}")
        if entry.bare_in_braces and ":" not in name.split("@")[0]:
            return Problem(entry.place, key, "a comma inside { } cut a value in two; put that value in quotes")
        if ":" in name:
            return Problem(entry.place, join_keys(key, _before_colon(name)), "no space follows the colon; add one")
        if "\xa0" in name:
            return Problem(entry.place, key, "this line has a no-break space, as pasted text does; retype its spaces")
        nested_keys = [path for path, _ in walk_options(self.section) if path == name or path.endswith(f".{name}")]
        if "." in name:
            remedy = "write each part of the key on a line of its own, indented below the one before"
        elif nested_keys:
            remedy = f"did you mean {join_keys(key, nested_keys[0])}? Check the indentation"
        else:
            remedy = suggest(name, self.section.declarations())
        return Problem(entry.place, join_keys(key, shortened(name)), f"unknown key; {remedy}")

    def show(self, value: Section) -> Dict[str, Any]:
        options = value.declarations()
        return {name: show_optional(declared.kind, getattr(value, name)) for name, declared in options.items()}

    def fingerprint(self, value: Section) -> Dict[str, Any]:
        options = value.declarations()
        given = {name: getattr(value, name) for name in options if getattr(value, name) is not None}
        return {name: options[name].kind.fingerprint(item) for name, item in given.items()}

    def schema(self) -> Schema:
        # Nothing is required, because a file may be completed by those in its .d folder.
        properties = {}
        for name, declared in self.section.declarations().items():
            properties[name] = {"description": declared.doc, "anyOf": [declared.kind.schema(), {"type": "null"}]}
            if declared.default not in (None, REQUIRED) and subsection(declared.kind) is None:
                properties[name]["default"] = declared.kind.show(declared.default)
        return {"type": "object", "properties": properties, "additionalProperties": False}


class NamedSections(Kind):
    """The kind of an option that holds sections under names that the user chooses.

    With `by_label`, the names are a model's labels, and may be any text.
    """

    def __init__(
        self,
        section: Type[Section],
        max_count: Optional[int] = None,
        by_label: bool = False,
        max_name_length: Optional[int] = None,
    ) -> None:
        self.entry_kind = SectionOf(section)
        self.by_label = by_label
        self._max_count = max_count
        self._max_name_length = max_name_length

    def read(self, node: Node, key: str, context: ParseContext) -> Dict[str, Any]:
        entries = entries_of(node, "person: {...}" if self.by_label else "front: {...}")
        count = sum(entry.value is not None for entry in entries.values())
        if self._max_count is not None and count > self._max_count:
            raise UserError(f"there are {count}, and the limit is {self._max_count}; remove some")
        sections = {}
        for name, entry in entries.items():
            entry_key = join_keys(key, _before_colon(name))
            if not self.by_label:
                try:
                    check_name(name)
                except UserError as error:
                    context.problems.append(Problem(entry.place, entry_key, str(error)))
            if entry.value is None:
                continue
            if self._max_name_length is not None and len(name) > self._max_name_length:
                message = f"a name has {len(name)} characters, and the limit is {self._max_name_length}; shorten it"
                context.problems.append(Problem(entry.place, key, message))
            section = context.read(self.entry_kind, entry, entry_key)
            if section is not None:
                sections[WrittenName.at(entry.place, name) if self.by_label else name] = section
        return sections

    def show(self, value: Dict[str, Section]) -> Dict[str, Any]:
        return {str(name): self.entry_kind.show(section) for name, section in value.items()}

    def fingerprint(self, value: Dict[str, Section]) -> Dict[str, Any]:
        return {name: self.entry_kind.fingerprint(section) for name, section in value.items()}

    def schema(self) -> Schema:
        entry = {"anyOf": [self.entry_kind.schema(), {"type": "null"}]}
        pattern = "." if self.by_label else f"^{NAME_PATTERN}$"
        return {"type": "object", "patternProperties": {pattern: entry}, "additionalProperties": False}


def _before_colon(name: str) -> str:
    """Returns the part of a key that may be shown. With no space after the colon, the rest may be a password."""
    return name.partition(":")[0]


def show_optional(kind: Kind, value: Any) -> Any:
    return None if value is None else kind.show(value)


class Subsection(NamedTuple):
    key_suffix: str  # what stands between the option's key and the keys of the section's options, such as ".<name>"
    section: Type[Section]


def subsection(kind: Kind) -> Optional[Subsection]:
    """Returns the section that an option of this kind holds, or None if the option holds a plain value."""
    if isinstance(kind, NamedSections):
        return Subsection(".<label>" if kind.by_label else ".<name>", kind.entry_kind.section)
    if isinstance(kind, SectionOf):
        return Subsection("", kind.section)
    return None


def walk_options(root: Type[Section], prefix: str = "") -> Iterator[Tuple[str, Option]]:
    """Yields every option below a section with its dotted key, parents first."""
    for name, declared in root.declarations().items():
        key = join_keys(prefix, name)
        yield key, declared
        below = subsection(declared.kind)
        if below:
            yield from walk_options(below.section, key + below.key_suffix)
