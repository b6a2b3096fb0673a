"""The options model.head and model.anchors."""

import jsonschema
import pytest
import yaml

from edge.config.display import as_written
from edge.config.layers import merged_layers
from edge.config.load import load_keywords
from edge.config.reference import canonical, config_sha256, json_schema
from edge.core.errors import UserError
from edge.models.heads.given import read_given_head
from edge.models.layout import Tensor
from tests.models.heads.random_heads import right_case

HEAD = """\
model:
  head:
    output: [0326, 346]
    strides: [8, 16]
    anchors:
      - [4,5, 8,10]
      - [[23, 29], [43, 55]]
    order: anchor, column, cell
    boxes:
      coding: yolov5
    objectness: {column: 4}
    scores:
      column: 5
      coding: sigmoid
"""


def shown(read, tmp_path, text):
    config = read(text)
    return as_written(config, merged_layers(tmp_path / "edge.yaml", [], []))["model"]


def test_numbers_are_the_names_of_outputs_as_they_were_typed(read):
    assert read(HEAD).model.head.output == ("0326", "346")


@pytest.mark.parametrize(
    "right, wrong, line, key",
    [
        ("coding: sigmoid", "coding: sigmod", 14, "model.head.scores.coding"),
        ("[43, 55]", "[43, -55]", 7, "model.head.anchors[1]"),
        ("coding: yolov5", "column: 0", 9, "model.head.boxes.coding"),
        ("[8, 16]", "[8, 16, 32]", 5, "model.head.anchors"),
        ("{column: 4}", "{column:4}", 11, "model.head.objectness.column:4"),
        ("column: 5", "column: ${EDGE_UNSET}", 13, "model.head.scores.column"),
        ("column: 5", "column: !file secret", 13, "model.head.scores.column"),
        ("column: 5", "column:", 13, "model.head.scores.column"),
    ],
)
def test_a_fault_names_its_line(faults, right, wrong, line, key):
    assert [fault[:2] for fault in faults(HEAD.replace(right, wrong))] == [(line, key)]


def test_a_fault_that_only_the_model_shows_names_its_line_too(read):
    outputs = [Tensor("0326", (1, 10, 8, 8), "float32"), Tensor("346", (1, 10, 4, 4), "float32")]
    with pytest.raises(UserError, match=r"edge.yaml:13: model.head.scores.column: .* has 5 columns"):
        read_given_head(read(HEAD).model.head, 64, 64, outputs, None)


def test_drop_ins_and_set_change_single_keys(read, tmp_path):
    (tmp_path / "edge.yaml.d").mkdir()
    (tmp_path / "edge.yaml.d/unit.yaml").write_text("model: {head: {objectness: null, scores: {column: 4}}}")
    head = read(HEAD, "model.head.boxes.coding=darknet", "model.head.strides=16,32").model.head
    assert (head.objectness, head.scores.at.column, head.scores.coding) == (None, 4, "sigmoid")
    assert (head.boxes.coding, head.strides) == ("darknet", (16, 32))
    assert read(HEAD, "model.head=null").model.head is None


def test_only_a_change_of_meaning_makes_another_model(read):
    config = read(HEAD)
    respelt = read("\n\n" + HEAD.replace("[4,5, 8,10]", "[[4.0, 5], [8, 10]]"))
    changed = read(HEAD.replace("8,10", "8,11"))
    assert config.model == respelt.model != changed.model
    assert config_sha256(config) == config_sha256(respelt) != config_sha256(changed)


def test_what_is_shown_loads_as_the_same_and_keeps_variables(read, tmp_path, monkeypatch):
    monkeypatch.setenv("SIZE", "55")
    head = read(HEAD).model.head
    assert shown(read, tmp_path, HEAD)["head"]["anchors"] == [[4, 5, 8, 10], [23, 29, 43, 55]]
    for text in (HEAD, HEAD.replace("55", '"${SIZE}"')):
        again = yaml.safe_dump({"model": shown(read, tmp_path, text)})
        assert read(again).model.head == head
    assert "${SIZE}" in again and "55" not in again


def test_a_portable_check_does_without_a_variable(read):
    assert read(HEAD.replace("column: 5", "column: ${EDGE_UNSET}"), portable=True).model.family == "auto"


def test_the_schema_accepts_heads_and_refuses_mistakes(read):
    validator = jsonschema.Draft7Validator(json_schema())
    validator.validate(yaml.safe_load(HEAD))
    validator.validate(canonical(read(HEAD)))
    for seed in range(20):
        validator.validate({"model": {"head": right_case(seed).data}})
    for right, wrong in [("sigmoid", "sigmod"), ("strides", "stride"), ("column: 4", "colum: 4"), ("[4,5, 8,10]", "4")]:
        assert not validator.is_valid(yaml.safe_load(HEAD.replace(right, wrong)))


def test_a_program_gives_a_head_as_a_dict(read):
    values = yaml.safe_load(HEAD.replace("0326", "326"))["model"]["head"]
    assert load_keywords("yolox-nano", {"head": values}).model.head == read(HEAD.replace("0326", "326")).model.head


def test_anchors_for_a_family(read, faults, tmp_path):
    text = "model:\n  anchors:\n    - [10,13, 16,30]  # P3/8\n    - [[30, 61], [62, 45.5]]\n"
    assert read(text).model.anchors == (((10, 13), (16, 30)), ((30, 61), (62, 45.5)))
    assert shown(read, tmp_path, text)["anchors"] == [[10, 13, 16, 30], [30, 61, 62, 45.5]]
    assert [fault[:2] for fault in faults(text.replace(",30]", "]"))] == [(3, "model.anchors[0]")]


def test_anchors_beside_a_head_are_refused(faults):
    ((line, key, message),) = faults(HEAD + "  anchors: [[4, 5]]\n")
    assert (line, key) == (15, "model.anchors") and "below head" in message
