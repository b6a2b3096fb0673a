"""The CPU path: for laptops and tests, and the reference for the GPU path."""

from edge.detect.backend import Backend
from edge.detect.detections import Detections
from edge.detect.letterbox import letterbox, place
from edge.detect.onnx_session import OnnxSession
from edge.detect.suppress import Selection, find
from edge.errors import UserError
from edge.memory import give_back
from edge.models.clues import Clues
from edge.models.families import Recipe
from edge.models.fetch import ModelFile
from edge.models.reader import read_clues, read_clues_apart
from edge.pictures import Picture


def _clues(model: ModelFile, apart: bool) -> Clues:
    if model.is_engine:
        raise UserError(f"{model.path} is a TensorRT engine, which the CPU path cannot run; name its ONNX file instead")
    if model.entry:  # which says it all
        return Clues()
    return read_clues_apart(model.path) if apart else read_clues(model.path)


class CpuBackend(Backend):
    """It takes a frame at a time, since a batch gains a CPU nothing."""

    name = "cpu"
    description = "the CPU, with ONNX Runtime"
    capacity = 1

    def __init__(self, model: ModelFile, recipe: Recipe, lasting: bool = False) -> None:
        self.clues = _clues(model, apart=lasting)
        self.session = OnnxSession(model.path, self.clues)
        if lasting:
            give_back()  # or the first run reserves its room in pages that the loading has left resident
        self.layout = self.session.describe(recipe)

    def select(self, selection: Selection) -> None:
        self._selection = selection

    def submit(self, picture: Picture) -> None:
        self._tensor = letterbox(picture, self.layout.input)
        self._placement = place(picture.width, picture.height, self.layout.input)

    def collect(self) -> Detections:
        outputs = self.session.run(self._tensor)
        if any(outputs[tensor.name].shape != tensor.shape for tensor in self.layout.outputs):
            raise UserError(
                "the size of this model's outputs depends on the picture; export it without NMS in the graph"
            )
        return find(outputs, self.layout.head, self._selection, self._placement)

    def close(self) -> None:
        del self.session
