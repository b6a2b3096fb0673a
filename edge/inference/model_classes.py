"""A model's classes as `detection.merge` groups them, and which of them the names in an option stand for."""

from typing import Dict, FrozenSet, Iterable, List, Sequence, Tuple

from edge.config.class_names import GROUP_EXAMPLE, Classes, Groups, in_two_groups
from edge.config.tree import ConfigError, Problem, problem_with
from edge.core.errors import suggest
from edge.models.labels import normalise_label
from edge.util.quoting import quoted


class ModelClasses:
    """The classes of one model. Raises ConfigError if the groups of `merge` do not fit it.

    A group has its members, and any class that already has the group's label. It is reported under the number of that
    class, or else under the lowest of its members' numbers.
    """

    def __init__(self, model_labels: Sequence[str], merge: Groups) -> None:
        self.model_labels = tuple(model_labels)
        self.merged: Dict[int, int] = {}  # for each class in a group, the number that it is reported under
        self._groups: Dict[str, List[int]] = {}  # the classes of each group, by its label
        self._group_of: Dict[int, str] = {}
        self._by_name: Dict[str, List[int]] = {}  # a list, since a model may repeat a label
        for number, label in enumerate(model_labels):
            self._by_name.setdefault(normalise_label(label), []).append(number)

        problems = [problem for label, members in merge.items() for problem in self._check_group(label, members)]
        if problems:
            raise ConfigError(problems)
        for label, members in merge.items():
            self._add_group(label, members)
        self._by_name.update({normalise_label(label): numbers for label, numbers in self._groups.items()})
        # The label that each class is reported under, by its number.
        self.labels = tuple(self._group_of.get(number, label) for number, label in enumerate(model_labels))

    @property
    def groups(self) -> Dict[str, FrozenSet[str]]:
        """The model's own labels of each group's classes, by the group's label."""
        return {
            label: frozenset(self.model_labels[number] for number in numbers) for label, numbers in self._groups.items()
        }

    def check_names(self, lists: Iterable[Tuple[str, Sequence[str]]]) -> None:
        """Raises one ConfigError with all unknown names. Each list comes with the key of its option."""
        problems = []
        for key, names in lists:
            for name in names:
                if not self._find(name):
                    known = dict.fromkeys((*self._groups, *self.model_labels))
                    problems.append(problem_with(name, key, _unknown_class(name, known)))
        if problems:
            raise ConfigError(problems)

    def numbers_of(self, key: str, names: Classes) -> Sequence[int]:
        """Returns the classes that the option `key` selects. A member of a group stands for that whole group."""
        if names is None:
            return range(len(self.labels))
        self.check_names([(key, names)])
        numbers = {number for name in names for number in self._find(name)}
        for group in self._groups.values():
            if not numbers.isdisjoint(group):
                numbers.update(group)
        return sorted(numbers)

    def labels_of(self, key: str, names: Classes) -> FrozenSet[str]:
        """Returns the labels under which the classes that the option `key` selects are reported."""
        return frozenset(self.labels[number] for number in self.numbers_of(key, names))

    def _find(self, name: str) -> List[int]:
        """Returns the classes with this label, or else the one with this number. The list may be empty."""
        if normalise_label(name) in self._by_name:
            return self._by_name[normalise_label(name)]
        if name.isdecimal() and int(name) < len(self.model_labels):
            return [int(name)]
        return []

    def _check_group(self, label: str, members: Sequence[str]) -> Iterable[Problem]:
        key = f"detection.merge.{label}"
        is_model_label = normalise_label(label) in self._by_name
        if label.isdecimal() and not is_model_label:
            message = f"{label} would pass for a class number; give the group a label, as in `{GROUP_EXAMPLE}`"
            yield problem_with(label, key, message)
        for member in members:
            if self._find(member):
                continue
            message = _unknown_class(member, self.model_labels)
            if is_model_label and len(members) == 1:
                message = f"the new label goes before the colon, and {message}"
            yield problem_with(member, key, message)

    def _add_group(self, label: str, members: Sequence[str]) -> None:
        namesakes = self._by_name.get(normalise_label(label), [])
        numbers = set()
        for name in (label, *members) if namesakes else members:
            for number in self._find(name):
                # The configuration has compared the names, but one group may give a class's number and one its label.
                other = self._group_of.setdefault(number, str(label))
                if other != label:
                    message = in_two_groups(self.model_labels[number], other)
                    raise ConfigError([problem_with(name, f"detection.merge.{label}", message)])
                numbers.add(number)
        self._groups[str(label)] = sorted(numbers)
        self.merged.update(dict.fromkeys(sorted(numbers), min(namesakes or numbers)))


def _unknown_class(name: str, known: Iterable[str]) -> str:
    return f"the model has no class {quoted(name)}; {suggest(name, known)}"
