"""Writes a head's description as the plain data or YAML that the parser reads back. Defaults are left out."""

from typing import Any, Dict, List, Optional, Sequence, Union

import yaml

from edge.models.head_description import Anchors, Columns, HeadDescription

_NO_WRAPPING = 1_000_000  # columns


def head_to_data(head: HeadDescription) -> Dict[str, Any]:
    data: Dict[str, Any] = {
        "output": _output(head.output),
        "strides": list(head.strides) or None,
        "anchors": anchors_to_data(head.anchors) or None,
        "rows_per_cell": head.rows_per_cell,
        "order": _order(head, head.order),
        "classes": head.classes,
    }
    if head.boxes:
        data["boxes"] = _part(
            head,
            head.boxes.at,
            coding=head.boxes.coding,
            unit=_unless("pixels", head.boxes.unit),
            bins=head.boxes.bins,
            cell_offset=_unless(0.5, _short(head.boxes.cell_offset)),
        )
    if head.objectness:
        data["objectness"] = _part(head, head.objectness)
    data["scores"] = _part(head, head.scores.at, coding=head.scores.coding)
    if head.class_ids:
        data["class_ids"] = _part(head, head.class_ids)
    if head.row_count:
        data["row_count"] = _part(head, head.row_count)
    for extra in head.extras:
        data.setdefault("extras", {})[extra.name] = _part(
            head, extra.at, roles=list(extra.roles), count=extra.items, coding=_unless("plain", extra.coding)
        )
    data["nms"] = _unless(head.boxes is not None, head.nms)
    return _without_absent(data)


def anchors_to_data(anchors: Anchors) -> List[List[float]]:
    return [[_short(size) for anchor in of_stride for size in anchor] for of_stride in anchors]


def head_to_yaml(head: HeadDescription) -> str:
    """Returns the lines that go below `head:`, not indented, with a line for each part."""
    lines = []
    for key, value in head_to_data(head).items():
        if key == "anchors":
            lines += ["anchors:", *(f"  - {one_line(of_stride)}" for of_stride in value)]
        elif key == "extras":
            lines += ["extras:", *(f"  {one_line(name)}: {one_line(extra)}" for name, extra in value.items())]
        else:
            lines.append(f"{key}: {one_line(value)}")
    return "\n".join(lines)


def one_line(value: Any) -> str:
    """Returns a value as YAML on one line."""
    in_brackets = yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=_NO_WRAPPING)
    return in_brackets.strip()[1:-1]


def _part(head: HeadDescription, at: Columns, **own_keys: Any) -> Dict[str, Any]:
    column = _unless(0, at.column) if at.output else at.column
    return _without_absent(
        {"output": _output(at.output), "column": column, "order": _order(head, at.order), **own_keys}
    )


def _output(names: Sequence[str]) -> Union[None, str, List[str]]:
    if len(names) == 1:
        return names[0]
    return list(names) or None


def _order(head: HeadDescription, order: Sequence[str]) -> Optional[List[str]]:
    return ["row" if axis == "cell" and not head.strides else axis for axis in order] or None


def _short(number: float) -> float:
    return int(number) if number == int(number) else float(number)


def _unless(default: Any, value: Any) -> Any:
    return None if value == default else value


def _without_absent(data: Dict[str, Any]) -> Dict[str, Any]:
    return {key: value for key, value in data.items() if value is not None}
