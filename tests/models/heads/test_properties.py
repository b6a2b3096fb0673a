"""Seeded random heads: a right one gives its planted box, and a wrong one gives a message or stays in bounds."""

import itertools
import pickle
import random
from collections import Counter

import numpy as np
import pytest
import yaml

from edge.core.errors import UserError
from edge.inference.cpu.decode import decode
from edge.models.heads.bounds import check_bounds
from edge.models.heads.compiler import compile_head
from edge.models.heads.given import read_given_head
from edge.models.heads.parser import parse_head
from edge.models.heads.writer import head_to_data, head_to_yaml
from edge.models.layout import BoxCoding, PointCoding, ScoreCoding
from tests.models.heads.random_heads import PLANTED_SCORE, right_case, spoilt_case, tensors


def head_of(case):
    return compile_head(parse_head(case.data), case.width, case.height, tensors(case.outputs))


def indexes_by_part(head):
    """Yields a tensor's name and every index at which the kernels read it, for each part of each level."""
    for level in head.levels:
        scores = head.classes + (head.scores == ScoreCoding.SOFTMAX)
        if level.class_ids or head.boxes == BoxCoding.NONE:
            scores = 1
        parts = [(level.scores, level.rows, scores), (level.objectness, level.rows, 1)]
        parts += [(level.class_ids, level.rows, 1), (level.row_count, 1, 1)]
        parts += [(field, level.rows, len(extra.roles)) for field, extra in zip(level.extras, head.extras)]
        if head.boxes != BoxCoding.NONE:
            parts.append((level.boxes, level.rows, 4 * head.bins))
        for field, rows, columns in parts:
            if field:
                places = itertools.product(range(rows), range(columns))
                yield (
                    field.tensor,
                    [field.offset + row * field.row_step + column * field.step for row, column in places],
                )


def reads_within(head, outputs):
    return all(min(read) >= 0 and max(read) < outputs[name].size for name, read in indexes_by_part(head))


def reads_nothing_twice(head):
    counts = Counter((name, index) for name, read in indexes_by_part(head) for index in read)
    return max(counts.values()) == 1


def test_a_right_description_gives_the_planted_box_and_is_written_back_as_it_was():
    codings = set()
    for seed in range(1000):
        case = right_case(seed)
        description = parse_head(case.data)
        head = read_given_head(description, case.width, case.height, tensors(case.outputs), case.outputs)
        rows = decode(case.outputs, head, min_score=0.3)
        (found,) = np.flatnonzero(~(rows.scores <= 0.3))
        assert rows.class_ids[found] == case.class_id, seed
        numbers = [rows.scores[found], *rows.boxes[found], *rows.extras[found]]
        assert numbers == pytest.approx([PLANTED_SCORE, *case.box, *case.extra], abs=0.002), seed

        assert parse_head(head_to_data(description)) == description == pickle.loads(pickle.dumps(description))
        if seed % 5 == 0:
            assert parse_head(yaml.safe_load(head_to_yaml(description))) == description
        codings |= {repr(head.boxes), repr(head.scores), repr(head.points)}
    of_classifiers = {repr(BoxCoding.NONE), repr(ScoreCoding.LOGITS)}
    assert codings | of_classifiers == set(map(repr, [*BoxCoding, *ScoreCoding, *PointCoding]))


def test_without_an_order_the_right_one_is_taken_or_one_is_asked_for():
    outcomes = Counter()
    for seed in range(300):
        case = right_case(seed)
        data = yaml.safe_load(yaml.safe_dump(case.data).replace("order:", "was:"))
        for part in [*data.values(), *data.get("extras", {}).values()]:
            if isinstance(part, dict):
                part.pop("was", None)
        try:
            head = head_of(case._replace(data=data))
        except UserError as error:
            outcomes["asked"] += "order" in str(error)
        else:
            assert head == head_of(case), seed
            outcomes["taken"] += 1
    assert min(outcomes["asked"], outcomes["taken"]) > 50, outcomes


@pytest.mark.parametrize("count", [8000, pytest.param(100_000, marks=pytest.mark.long)])
def test_a_spoilt_description_is_refused_or_decoded_in_bounds(count):
    outcomes = Counter()
    for seed in range(count):
        case = spoilt_case(seed)
        stage = "refused as it is read"
        try:
            description = parse_head(case.data)
            stage = "refused for the shapes"
            head = compile_head(description, case.width, case.height, tensors(case.outputs))
            assert reads_within(head, case.outputs) and reads_nothing_twice(head), seed
            assert len(decode(case.outputs, head, min_score=0.3).scores) == head.rows
            stage = "refused for the sample"
            read_given_head(description, case.width, case.height, tensors(case.outputs), case.outputs)
            stage = "accepted"
        except UserError as error:
            assert 20 < len(str(error)) < 6000, seed
        outcomes[stage] += 1
    print(dict(outcomes))
    assert len(outcomes) == 4 and min(outcomes.values()) > count / 500, outcomes


def nudged(pick, head):
    """Returns a head with one number changed, as a fault in a family might."""
    change = pick.choice([-1, 1, 1, 2, 50, -(2**32), 2**32])
    index = pick.randrange(len(head.levels))
    level = head.levels[index]
    name = pick.choice(["classes", "bins", "rows", "boxes", "scores", "objectness", "class_ids", "row_count", "extras"])
    if name in ("classes", "bins"):
        return head._replace(**{name: getattr(head, name) + change})
    if name == "rows":
        level = level._replace(rows=level.rows + change * level.grid_width)
    elif getattr(level, name):
        field = level.extras[0] if name == "extras" else getattr(level, name)
        number = pick.choice(["offset", "row_step", "step"])
        field = field._replace(**{number: getattr(field, number) + change})
        level = level._replace(**{name: (field,) if name == "extras" else field})
    return head._replace(levels=(*head.levels[:index], level, *head.levels[index + 1 :]))


def test_the_bounds_check_passes_no_head_that_reads_beyond_a_tensor():
    outcomes = Counter()
    for seed in range(150):
        case = right_case(seed)
        sound = head_of(case)
        pick = random.Random(seed)
        for _ in range(10):
            head = nudged(pick, sound)
            try:
                check_bounds(head, tensors(case.outputs))
            except UserError:
                outcomes["refused"] += 1
            else:
                assert reads_within(head, case.outputs), seed
                outcomes["passed"] += 1
    print(dict(outcomes))
    assert min(outcomes["refused"], outcomes["passed"]) > 300
