"""Spells out the Mod with which YOLOv10 and the DETRs get a class from an index, since TensorRT 8.2 has no Mod."""

from typing import Any, List

from onnx import helper

from edge.models.onnx_file import producers_of


def index_remainders(graph: Any) -> List[int]:
    """Returns the places, among the graph's nodes, of each Mod that divides the indexes from a TopK.

    Those are whole and never negative, so a division gives the same remainder however it rounds.
    """
    producers = producers_of(graph)
    places = []
    for place, node in enumerate(graph.node):
        source = producers.get(node.input[0]) if node.op_type == "Mod" else None
        if source is not None and source.op_type == "TopK" and source.output[1] == node.input[0]:
            places.append(place)
    return places


def spell_out_remainders(graph: Any) -> bool:
    """Replaces `index % count` by `index - index / count * count`, and tells whether the graph had any."""
    places = index_remainders(graph)
    for place in reversed(places):  # from the end, so that an insertion shifts no place to come
        index, count = graph.node[place].input
        (remainder,) = graph.node[place].output
        del graph.node[place]
        graph.node.insert(place, helper.make_node("Div", [index, count], [f"{remainder}/quotient"]))
        graph.node.insert(place + 1, helper.make_node("Mul", [f"{remainder}/quotient", count], [f"{remainder}/whole"]))
        graph.node.insert(place + 2, helper.make_node("Sub", [index, f"{remainder}/whole"], [remainder]))
    return bool(places)
