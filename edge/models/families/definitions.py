"""Reads the families from their files in models/families. docs/families.md says what each key means."""

import itertools
from typing import Any, Dict, Iterator, List, Mapping, NamedTuple, Optional, Sequence, Tuple, Union

import yaml

from edge.models.family_names import family_files
from edge.models.layout import Preprocessing

Strides = Sequence[int]  # of a head's grids, finest first


class OutputPattern(NamedTuple):
    """What one output looks like, or one output for each stride."""

    shape: Sequence[Union[int, str]]  # without the batch. A word is a count, which is the same wherever it stands
    named: Sequence[str] = ()  # the output must have one of these names
    not_named: Sequence[str] = ()
    like: Sequence[str] = ()  # words of its name or type, which choose among outputs of one shape


class Export(NamedTuple):
    """One way in which a family's models are exported."""

    outputs: Mapping[str, Any]  # each output's pattern, by the name that the head calls it
    head: Mapping[str, Any]  # as in `model.head`, but for strides and anchors
    grids: Sequence[Strides] = ()  # the choices. Without any, a table may have any number of rows
    rows_per_cell: int = 1
    needs: Sequence[str] = ()  # traits of the graph without which it is not this export
    has: Sequence[str] = ()  # traits without which it is in doubt
    lacks: Sequence[str] = ()  # traits with which it is in doubt
    checks: Sequence[str] = ()  # further checks of the sample, by their names in checks.py
    unless_named: str = ""  # why a model is not taken for this export unless the user names the family
    only_if_named: bool = False  # the export is so vague that it is not even suggested


class UsualAnchors(NamedTuple):
    of: Sequence[str]  # the models that their authors give these anchors
    anchors: Sequence[Sequence[float]]


class Family(NamedTuple):
    names: Sequence[str]  # that users know it by. The first is its own, and another family may share the others
    outputs: str  # in words, for messages
    preprocessing: Optional[Preprocessing]  # None where the outputs do not tell it
    exports: Sequence[Export]  # a model is read as the first that fits it
    labels: Union[None, str, Sequence[str]] = None  # or a file in models/labels. They apply if their number fits
    usual_anchors: Sequence[UsualAnchors] = ()

    @property
    def name(self) -> str:
        return self.names[0]


def read_family(data: Mapping[str, Any]) -> Family:
    shared = {"grids": data.get("grids", ())}
    return Family(
        names=data["names"],
        outputs=data["outputs"],
        preprocessing=_preprocessing(**data["preprocess"]) if "preprocess" in data else None,
        exports=[Export(**{**shared, **export}) for export in data["exports"]],
        labels=data.get("labels"),
        usual_anchors=[UsualAnchors(**usual) for usual in data.get("usual_anchors", ())],
    )


def _preprocessing(mean: Any, std: Any, **others: Any) -> Preprocessing:
    return Preprocessing(mean=_for_each_colour(mean), std=_for_each_colour(std), **others)


def _for_each_colour(value: Any) -> Tuple[float, ...]:
    return tuple(value) if isinstance(value, list) else (value,) * 3


def alternatives(data: Any) -> List[Any]:
    """Returns the data once for each way to choose from its `one_of` lists. Earlier choices come first."""
    if isinstance(data, list):
        return [list(items) for items in itertools.product(*map(alternatives, data))]
    if not isinstance(data, dict):
        return [data]
    if "one_of" in data:
        return [chosen for choice in data["one_of"] for chosen in alternatives(choice)]
    return [dict(zip(data, values)) for values in itertools.product(*map(alternatives, data.values()))]


def output_patterns(export: Export) -> Iterator[Dict[str, OutputPattern]]:
    """Yields each set of outputs that an export may have. A pattern that is a list is only a shape."""
    for outputs in alternatives(export.outputs):
        yield {
            role: OutputPattern(pattern) if isinstance(pattern, list) else OutputPattern(**pattern)
            for role, pattern in outputs.items()
        }


def _read_families() -> Dict[str, Family]:
    families = (read_family(yaml.safe_load(path.read_bytes())) for path in family_files())
    return {family.name: family for family in families}


FAMILIES = _read_families()


def families_called(name: str) -> List[Family]:
    """Returns the families that a value of `model.family` stands for."""
    return [family for family in FAMILIES.values() if name == "auto" or name in family.names]
