"""Kinds of value that name a model's classes: lists of them, and the groups of `detection.merge`.

Only a model can tell whether it has a class, so each name remembers where it was written, for the error message.
"""

from typing import Any, Dict, List, Mapping, Optional, Tuple

from edge.config.lists import ListOf
from edge.config.parsing import FAILED, Kind, ParseContext, Schema, all_known, unless_missing
from edge.config.scalars import Text
from edge.config.sections import entries_of
from edge.config.tree import Node, Problem, WrittenName, join_keys, problem_with
from edge.core.limits import LISTED_CLASSES, MERGED_GROUPS, check_count
from edge.models.labels import normalise_label

Classes = Optional[Tuple[str, ...]]  # labels or class numbers; None stands for all
Groups = Mapping[str, Tuple[str, ...]]  # each new label, with the labels or class numbers that it replaces

GROUP_EXAMPLE = "vehicle: [car, truck]"


class _ClassName(Text):
    def read(self, node: Node, key: str, context: ParseContext) -> str:
        return WrittenName.at(node.place, super().read(node, key, context))

    def show(self, value: str) -> str:
        return str(value)


CLASSES = ListOf(_ClassName(), "list of labels or class numbers", min_length=1, bare=True)
LIMITED_CLASSES = ListOf(_ClassName(), CLASSES.summary, min_length=1, bare=True, limit=LISTED_CLASSES)


class ClassGroups(Kind):
    """Lists of classes, each under the label that the user chooses for it."""

    summary = "lists of labels or class numbers, by new label"

    def read(self, node: Node, key: str, context: ParseContext) -> Any:
        groups: Dict[str, Any] = {}
        entries = entries_of(node, GROUP_EXAMPLE)
        check_count(sum(entry.value is not None for entry in entries.values()), MERGED_GROUPS)
        for name, entry in entries.items():
            if entry.value is None:  # as when a drop-in removes a group
                continue
            label = WrittenName.at(entry.place, name.strip())
            if entry.value == {} or not label:
                message = f"write each group as in `{GROUP_EXAMPLE}`, with a space after the colon, and brackets"
                context.problems.append(Problem(entry.place, join_keys(key, name), message))
                groups[label] = FAILED
            else:
                groups[label] = context.read(LIMITED_CLASSES, entry, join_keys(key, name))
        if all_known(*groups.values()):
            context.problems += _overlaps(groups, key)
        return unless_missing(groups, parts=groups.values())

    def show(self, value: Groups) -> Dict[str, Any]:
        return {str(label): CLASSES.show(members) for label, members in value.items()}

    def schema(self) -> Schema:
        return {"type": "object", "additionalProperties": {"anyOf": [CLASSES.schema(), {"type": "null"}]}}


def _overlaps(groups: Groups, key: str) -> List[Problem]:
    """Returns a fault for each name that more than one group has, as its label or as a member."""
    problems = []
    group_of: Dict[str, str] = {}
    for label in groups:
        other = group_of.setdefault(normalise_label(label), label)
        if other != label:
            message = f"this is the label of the group {other} too, as case does not count; join the two"
            problems.append(problem_with(label, join_keys(key, label), message))
    for label, members in groups.items():
        for member in members:
            other = group_of.setdefault(normalise_label(member), label)
            if normalise_label(other) == normalise_label(label):
                continue
            if normalise_label(other) == normalise_label(member):
                message = f"{member} is the label of another group; list its classes here instead, or rename it"
            else:
                message = in_two_groups(member, other)
            problems.append(problem_with(member, join_keys(key, label), message))
    return problems


def in_two_groups(member: str, other_group: str) -> str:
    return f"{member} is in the group {other_group} too; put each class in one group, as in `{GROUP_EXAMPLE}`"
