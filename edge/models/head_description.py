"""A head as people write it. It names no size of the input, so one description serves every size.

docs/heads.md says what each key means. heads/compiler.py turns a description into what the decoders read.
"""

from typing import Any, Dict, Mapping, NamedTuple, Optional, Sequence, Tuple, Union

from edge.core.errors import UserError

KeyPath = Tuple[Union[str, int], ...]  # the keys and list positions that lead to a value
Anchors = Tuple[Tuple[Tuple[float, float], ...], ...]  # for each stride, widths and heights in the input's pixels

STRIDE_PLACEHOLDER = "{stride}"


def dotted(path: KeyPath) -> str:
    """Returns a path as messages show it, such as `extras.landmarks.roles[2]`."""
    steps = [f"[{step}]" if isinstance(step, int) else f".{step}" for step in path]
    return "".join(steps).lstrip(".")


class HeadError(UserError):
    """A fault in a head's description. `path` leads to the key at fault, and `reason` gives cause and remedy."""

    def __init__(self, path: KeyPath, reason: str) -> None:
        super().__init__(f"{dotted(path)}: {reason}" if path else reason)
        self.path = path
        self.reason = reason

    def __reduce__(self) -> Tuple[Any, ...]:
        """Lets a child process send the error."""
        return HeadError, (self.path, self.reason)


class KeyPlaces:
    """Where a description's keys were written. All are equal, since moving a line does not change a head."""

    def __init__(self, places: Mapping[KeyPath, str]) -> None:
        self._places = places

    def of(self, path: KeyPath) -> str:
        """Returns the file and line of a key, or else of the nearest key above it, or else nothing."""
        while path and path not in self._places:
            path = path[:-1]
        return self._places.get(path, "")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, KeyPlaces)

    def __hash__(self) -> int:
        return 0

    def __repr__(self) -> str:
        return "KeyPlaces(...)"


class Columns(NamedTuple):
    """Where one part of a head, such as the boxes, starts in the model's outputs."""

    output: Tuple[str, ...] = ()  # one name or pattern, or a name for each stride. Empty: the head's own `output`
    column: int = 0  # a negative one counts from the end
    order: Tuple[str, ...] = ()  # empty: the head's own `order`


class BoxesDescription(NamedTuple):
    at: Columns
    coding: str
    unit: str = "pixels"  # or fractions
    bins: Optional[int] = None  # None: as many as fit
    cell_offset: float = 0.5


class ScoresDescription(NamedTuple):
    at: Columns
    coding: str = "plain"


class ExtraDescription(NamedTuple):
    name: str
    at: Columns
    roles: Tuple[str, ...]  # of the columns of one item, such as a point
    items: Optional[int] = None  # None: as many as fit
    coding: str = "plain"


class HeadDescription(NamedTuple):
    scores: ScoresDescription
    boxes: Optional[BoxesDescription] = None  # a classifier has none
    objectness: Optional[Columns] = None
    class_ids: Optional[Columns] = None
    row_count: Optional[Columns] = None
    extras: Tuple[ExtraDescription, ...] = ()
    output: Tuple[str, ...] = ()  # for the parts that name none. Empty: the model's only output
    order: Tuple[str, ...] = ()  # of anchor, cell and column, outermost first. Empty: what the shapes allow
    strides: Tuple[int, ...] = ()
    anchors: Anchors = ()
    rows_per_cell: Optional[int] = None  # None: one for each anchor, or else one
    classes: Optional[int] = None  # None: as many as fit
    nms: bool = True
    places: KeyPlaces = KeyPlaces({})

    def parts(self) -> Dict[KeyPath, Columns]:
        """Returns where each part lies, by the path of its key."""
        parts: Dict[KeyPath, Optional[Columns]] = {
            ("boxes",): self.boxes.at if self.boxes else None,
            ("objectness",): self.objectness,
            ("scores",): self.scores.at,
            ("class_ids",): self.class_ids,
            ("row_count",): self.row_count,
        }
        parts.update({("extras", extra.name): extra.at for extra in self.extras})
        return {path: columns for path, columns in parts.items() if columns is not None}

    def with_outputs(self, names: Mapping[str, Sequence[str]]) -> "HeadDescription":
        """Returns the description with each of these output names replaced by one name, or by one for each stride."""

        def renamed(output: Tuple[str, ...]) -> Tuple[str, ...]:
            return tuple(new_name for name in output for new_name in names.get(name, [name]))

        def moved(columns: Columns) -> Columns:
            return columns._replace(output=renamed(columns.output))

        return self._replace(
            output=renamed(self.output),
            scores=self.scores._replace(at=moved(self.scores.at)),
            boxes=self.boxes._replace(at=moved(self.boxes.at)) if self.boxes else None,
            objectness=moved(self.objectness) if self.objectness else None,
            class_ids=moved(self.class_ids) if self.class_ids else None,
            row_count=moved(self.row_count) if self.row_count else None,
            extras=tuple(extra._replace(at=moved(extra.at)) for extra in self.extras),
        )
