"""Makes random detectors' outputs with one planted box, their right descriptions, and spoilt copies of both.

The outputs are laid out with numpy's transposes and coded by each format's formula, without the compiler's arithmetic.
"""

import copy
import itertools
import math
import random
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edge.models.layout import Tensor

AXES = ("anchor", "cell", "column")
DECODED = ("corners", "center")
WITH_ANCHORS = ("yolov5", "yolov5_after_sigmoid", "darknet", "retinaface")
CODINGS = (*DECODED, *WITH_ANCHORS, "yolox", "distances", "distribution")
PLANTED_SCORE = 0.81


class Case(NamedTuple):
    data: dict  # the description, as YAML would give it
    width: int
    height: int
    outputs: dict
    box: list  # the planted one, in the input's pixels
    class_id: int
    extra: list  # its x, y, value and sigmoid for each item, or nothing


def tensors(outputs):
    return tuple(Tensor(name, values.shape, values.dtype.name) for name, values in outputs.items())


def logit(probability):
    return np.log(probability / (1 - np.asarray(probability)))


@lru_cache(maxsize=4)
def right_case(seed):
    return CaseMaker(seed).case()


class CaseMaker:
    def __init__(self, seed):
        self.random = pick = random.Random(seed)
        self.noise = np.random.RandomState(seed)
        self.width = pick.choice([32, 48, 64, 72, 100])
        self.height = pick.choice([32, 48, 64, 72, 100])
        self.coding = pick.choice(CODINGS)
        self.is_list = self.coding in DECODED and pick.random() < 0.6
        self.data = {"boxes": {"coding": self.coding}, "scores": {}}
        if self.is_list:
            self.strides = [1]
            self.grids = [(1, 1, pick.randint(2, 40))]
        else:
            self.strides = self.data["strides"] = pick.choice(
                [[8], [16, 32], [8, 16, 32], [32, 16, 8], [8, 16, 32, 64]]
            )
            anchors = pick.randint(1, 3)
            self.grids = [(anchors, math.ceil(self.height / s), math.ceil(self.width / s)) for s in self.strides]
            self.describe_rows_of_a_cell(anchors)
        self.level = pick.randrange(len(self.grids))
        self.place = tuple(pick.randrange(size) for size in self.grids[self.level])  # the planted anchor, y and x
        self.parts = {}  # by the path of its description: a table of (anchor, y, x, column) for each grid

    def describe_rows_of_a_cell(self, count):
        if self.coding not in WITH_ANCHORS:
            self.data["rows_per_cell"] = count
            return
        self.anchors = [[[stride + 3 * n, 2 * stride - n] for n in range(count)] for stride in self.strides]
        flat = [sum(pairs, []) for pairs in self.anchors]
        self.data["anchors"] = self.random.choice([self.anchors, flat])

    def add_part(self, path, low, high, planted):
        """Adds a part whose other rows hold random numbers from `low` to `high`."""
        self.parts[path] = [self.noise.uniform(low, high, (*grid, len(planted))) for grid in self.grids]
        self.parts[path][self.level][self.place] = planted

    def case(self):
        box = self.plant_box()
        class_id = self.plant_scores()
        extra = self.plant_extra() if self.random.random() < 0.4 else []
        outputs = self.lay_out()
        if self.is_list and self.random.random() < 0.4:
            outputs["count"] = np.array([[self.random.randint(self.place[2] + 1, self.grids[0][2])]], np.int32)
            self.data["row_count"] = {"output": "count"}
        return Case(self.data, self.width, self.height, outputs, box, class_id, extra)

    def plant_box(self):
        if self.coding in DECODED:
            return self.plant_decoded_box()
        anchor, y, x = self.place
        stride = self.strides[self.level]
        cell = np.array([x, y])
        if self.coding in ("distances", "distribution"):
            offset = self.data["boxes"]["cell_offset"] = self.random.choice([0, 0.5])
            distances = np.array([1.25, 0.5, 2.0, 1.75])
            if self.coding == "distances":
                self.add_part(("boxes",), 0, 3, distances)
            else:
                bins = np.arange(self.random.randint(3, 8))
                weights = np.maximum(1 - abs(bins - distances[:, None]), 1e-12)
                self.add_part(("boxes",), -2, 2, np.log(weights).ravel())
            return [*(cell + offset - distances[:2]) * stride, *(cell + offset + distances[2:]) * stride]

        within = np.array([0.1, 0.2])
        if self.coding == "yolox":
            size = np.array([1.5, 2.5]) * stride
            self.add_part(("boxes",), -1, 1, [*within, *np.log(size / stride)])
        else:
            growth = np.array([1.2, 0.7])
            size = growth * self.anchors[self.level][anchor]
            after_sigmoid = np.array([*(within + 0.5) / 2, *np.sqrt(growth) / 2])
            if self.coding == "darknet":
                self.add_part(("boxes",), -2, 2, [*logit(within), *np.log(growth)])
            elif self.coding == "retinaface":
                from_the_middle = (within - 0.5) * stride / self.anchors[self.level][anchor]
                self.add_part(("boxes",), -2, 2, [*from_the_middle * 10, *np.log(growth) * 5])
            elif self.coding == "yolov5":
                self.add_part(("boxes",), -2, 2, logit(after_sigmoid))
            else:
                self.add_part(("boxes",), 0, 1, after_sigmoid)
        centre = (cell + within) * stride
        return [*centre - size / 2, *centre + size / 2]

    def plant_decoded_box(self):
        self.unit = np.ones(2)
        if self.random.random() < 0.5:
            self.data["boxes"]["unit"] = "fractions"
            self.unit = np.array([self.width, self.height])
        unit = np.tile(self.unit, 2)
        if self.coding == "corners":
            self.add_part(("boxes",), [0, 0, 16, 16] / unit, [15, 15, 30, 30] / unit, [4, 6, 20, 30] / unit)
        else:
            self.add_part(("boxes",), 2 / unit, 30 / unit, [12, 18, 16, 24] / unit)
        if not self.is_list:
            self.spread_boxes(unit)
        return [4, 6, 20, 30]

    def spread_boxes(self, unit):
        """Moves each box but the planted one to its cell, since the decoded boxes of a grid cover the picture."""
        tables = self.parts[("boxes",)]
        planted = tables[self.level][self.place].copy()
        moved_columns = 4 if self.coding == "corners" else 2
        for table, stride in zip(tables, self.strides):
            _, y, x = np.indices(table.shape[:3])
            shifts = np.stack([x, y, x, y], axis=-1) * stride / unit
            table[..., :moved_columns] += shifts[..., :moved_columns]
        tables[self.level][self.place] = planted

    def plant_scores(self):
        pick = self.random
        classes = pick.randint(1, 6)
        class_id = pick.randrange(classes)
        coding = self.data["scores"]["coding"] = pick.choice(["plain", "sigmoid", "softmax", "square_root", "wrapped"])
        score = PLANTED_SCORE**2 if coding == "square_root" else PLANTED_SCORE
        coded = logit if coding == "sigmoid" else np.asarray
        if coding != "softmax" and pick.random() < 0.5:
            self.data["objectness"] = {}
            self.add_part(("objectness",), coded(0.001), coded(0.02), [coded(0.9)])
            score /= 0.9
        if coding == "softmax":
            shares = np.full(classes + 1, (1 - score) / classes)
            shares[class_id] = score
            self.add_part(("scores",), [-6] * classes + [2], [-3] * classes + [4], np.log(shares))
        elif pick.random() < 0.3:
            self.data["class_ids"] = {}
            self.add_part(("scores",), coded(0.001), coded(0.02), [score - 1 if coding == "wrapped" else coded(score)])
            self.add_part(("class_ids",), 0, 0, [class_id])
        else:
            scores = np.where(np.arange(classes) == class_id, score, 0.01)
            self.add_part(("scores",), coded(0.001), coded(0.02), coded(scores))
        return class_id

    def plant_extra(self):
        anchor, y, x = self.place
        stride = self.strides[self.level]
        point = np.array([11.0, 17.0])
        if self.coding in DECODED:
            coding = "plain"
            coded = point / self.unit
        else:
            units = {"plain": stride, "doubled": 2 * stride}
            if self.coding in WITH_ANCHORS:
                units["anchor"] = self.anchors[self.level][anchor]
                units["retinaface"] = np.array(units["anchor"]) / 10
            coding = self.random.choice(sorted(units))
            origin = np.array([x, y]) + (0.5 if coding == "retinaface" else 0)
            coded = (point - origin * stride) / units[coding]
        items = self.random.randint(1, 3)
        self.data["extras"] = {"points": {"roles": ["x", "y", "value", "sigmoid"], "coding": coding}}
        self.add_part(("extras", "points"), -1, 1, [*coded, 7, logit(0.25)] * items)
        return [*point, 7, 0.25] * items

    def lay_out(self):
        """Shares the parts out among one to three groups, and gives each group its outputs."""
        paths = sorted(self.parts)
        self.random.shuffle(paths)
        group_of = {path: self.random.randrange(self.random.randint(1, 3)) for path in paths}
        outputs = {}
        for group in sorted(set(group_of.values())):
            members = [path for path in paths if group_of[path] == group]
            tables = [np.concatenate(parts, axis=-1) for parts in zip(*(self.parts[path] for path in members))]
            order = self.random.choice(list(itertools.permutations(AXES)))
            output, arrays = self.outputs_of_group(group, tables, order)
            outputs.update(arrays)
            column = 0
            for path in members:
                part = self.data[path[0]] if len(path) == 1 else self.data[path[0]][path[1]]
                from_the_end = self.random.random() < 0.2
                part.update(output=output, order=list(order), column=column - tables[0].shape[-1] * from_the_end)
                column += self.parts[path][0].shape[-1]
        return {name: np.ascontiguousarray(values, np.float32) for name, values in outputs.items()}

    def outputs_of_group(self, group, tables, order):
        """Returns the value of `output`, and the arrays by name."""
        pick = self.random
        batch = pick.choice([(), (1,), (1,)])
        if self.is_list:
            table = tables[0][0, 0]
            table = table if order.index("cell") < order.index("column") else table.T
            return 300 + group, {str(300 + group): table.reshape(*batch, *table.shape)}
        if pick.random() < 0.4:
            joined = join_levels(tables, order)
            return f"all{group}", {f"all{group}": joined.reshape(*batch, *joined.shape)}
        joints = [pick.random() < 0.4 for _ in range(3)]
        names = [f"out{group}_{stride}" for stride in self.strides]
        arrays = {}
        for name, table in zip(names, tables):
            ordered = in_order(table, order)
            arrays[name] = ordered.reshape(*batch, *join_dimensions(ordered.shape, joints))
        return pick.choice([names, f"out{group}_{{stride}}"]), arrays


def in_order(table, order):
    dimensions = {"anchor": [0], "cell": [1, 2], "column": [3]}
    return table.transpose([dimension for axis in order for dimension in dimensions[axis]])


def join_dimensions(shape, joints):
    joined = [shape[0]]
    for size, joint in zip(shape[1:], joints):
        if joint:
            joined[-1] *= size
        else:
            joined.append(size)
    return joined


def join_levels(tables, order):
    """Concatenates the levels along their rows, as exporters do."""
    anchors, _, _, columns = tables[0].shape
    if order[0] == "column":
        return np.concatenate([in_order(table, order).reshape(columns, -1) for table in tables], axis=1)
    if order[2] == "column":
        return np.concatenate([in_order(table, order).reshape(-1, columns) for table in tables])
    if order[0] == "anchor":
        return np.concatenate([in_order(table, order).reshape(anchors, columns, -1) for table in tables], axis=2)
    return np.concatenate([in_order(table, order).reshape(-1, columns, anchors) for table in tables])


HEAD_KEYS = ["output", "strides", "anchors", "rows_per_cell", "order", "classes", "nms"]
PARTS = ["boxes", "objectness", "scores", "class_ids", "row_count", "extras"]
PART_KEYS = ["column", "coding", "unit", "bins", "cell_offset", "roles", "count", "colum"]
NUMBERS = [0, 1, 2, 3, 4, 5, 6, 8, 16, 32, 80, -1, -4, 256, 4096, 2**20, 2**31, -(2**31), 2**63, 10**40, 0.5, 1e-9]
WORDS = [*CODINGS, *AXES, "plain", "sigmoid", "softmax", "wrapped", "fractions", "x", "doubled", "{stride}", "", "\0"]
ODDITIES = [
    None,
    True,
    [],
    {},
    [[]],
    [None],
    {"output": {}},
    math.nan,
    math.inf,
    "1e999",
    "\u0663",
    [1] * 300,
    "9" * 5000,
]


def places_in(data):
    """Yields each container in the data with each of its keys."""
    for key in list(data) if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], (dict, list)):
            yield from places_in(data[key])


def any_value(pick, case):
    kind = pick.choice([NUMBERS, NUMBERS, WORDS, ODDITIES, sorted(case.outputs), None])
    if kind is None:
        container, key = pick.choice(list(places_in(case.data)))
        return copy.deepcopy(container[key])
    return copy.deepcopy(pick.choice(kind))


def near_value(pick, value, case):
    """Returns a slip that a person could make, which the parser will mostly accept."""
    if isinstance(value, (int, float)):
        return pick.choice([value + 1, value - 1, value * 2, -value, value + 4])
    if isinstance(value, list) and value:
        return pick.choice([value[::-1], value[1:], pick.sample(value, len(value))])
    if value in CODINGS:
        return pick.choice(CODINGS)
    return pick.choice(sorted(case.outputs) if value in list(case.outputs) else WORDS)


def spoil_description(pick, case):
    data = copy.deepcopy(case.data)
    container, key = pick.choice(list(places_in(data)))
    action = pick.choice(["near", "near", "near", "replace", "remove", "add", "count"])
    if action == "near":
        container[key] = near_value(pick, container[key], case)
    elif action == "replace":
        container[key] = any_value(pick, case)
    elif action == "count":
        data[pick.choice(["classes", "rows_per_cell"])] = pick.choice(NUMBERS)
    elif action == "add" and isinstance(container, dict):
        container[pick.choice(HEAD_KEYS + PARTS + PART_KEYS)] = any_value(pick, case)
    elif len(container) > 1:
        del container[key]
    return case._replace(data=data)


def spoil_outputs(pick, case):
    name = pick.choice(sorted(case.outputs))
    values = case.outputs[name]
    shape = list(values.shape) or [1]
    action = pick.choice(["grow", "shuffle", "any", "type", "input"])
    if action == "input":
        return case._replace(width=pick.choice([1, 31, case.width + 8, case.width * 2, 4096]))
    if action == "type":
        with np.errstate(all="ignore"):
            values = values.astype(pick.choice(["float16", "int32", "int64", "bool"]))
    else:
        if action == "grow":
            axis = pick.randrange(len(shape))
            shape[axis] = max(0, pick.choice([shape[axis] - 1, shape[axis] + 1, shape[axis] * 2]))
        elif action == "shuffle":
            pick.shuffle(shape)
        else:
            shape = [pick.choice([1, 1, 2, 3, 4, 6, 8, 16]) for _ in range(pick.randint(0, 4))]
        values = np.resize(values if values.size else np.zeros(1), int(np.prod(shape))).reshape(shape)
    return case._replace(outputs={**case.outputs, name: values})


def spoilt_case(seed):
    """Returns a case with one to three faults. One in ten also has the outputs of another model, by the same names."""
    pick = random.Random(seed)
    case = right_case(seed // 8)
    if pick.random() < 0.1:
        others = itertools.cycle(right_case(seed).outputs.values())
        case = case._replace(outputs=dict(zip(case.outputs, others)))
    for _ in range(pick.choice([1, 1, 2, 3])):
        case = pick.choice([spoil_description, spoil_description, spoil_outputs])(pick, case)
    return case
