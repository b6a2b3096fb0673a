"""The CPU backend. It serves laptops and tests, and is the reference for the GPU backend."""

from typing import Optional

from edge.core.detections import Detections
from edge.core.errors import UserError
from edge.core.picture import Picture
from edge.core.region import Region
from edge.inference.backend import Backend, Selection, UploadedFrame
from edge.inference.cpu.letterbox import letterbox, place_region
from edge.inference.cpu.onnx_session import OnnxSession
from edge.inference.cpu.suppress import find_detections
from edge.models.families import ModelHints
from edge.models.fetch import ModelFile
from edge.models.metadata import ModelMetadata
from edge.models.metadata_reader import read_metadata, read_metadata_in_child
from edge.util.memory import release_free_memory


def _metadata_of(model: ModelFile, in_child: bool) -> ModelMetadata:
    if model.is_engine:
        raise UserError(f"{model.path} is a TensorRT engine, which the CPU path cannot run; name its ONNX file instead")
    if model.entry:  # the catalogue says all that is needed
        return ModelMetadata()
    return read_metadata_in_child(model.path) if in_child else read_metadata(model.path)


class _CpuFrame(UploadedFrame):
    """Holds a frame as BGR, so that NV12 is converted once for all looks."""

    def __init__(self, picture: Picture) -> None:
        super().__init__(picture)
        self.picture = Picture(picture.bgr())


class CpuBackend(Backend):
    """Runs a model with ONNX Runtime, one look at a time, since a batch gains a CPU nothing.

    With `save_memory`, the start takes a little longer, and leaves less in memory.
    """

    name = "cpu"
    description = "the CPU, with ONNX Runtime"
    capacity = 1

    def __init__(self, model: ModelFile, hints: ModelHints, save_memory: bool = False) -> None:
        self.model_sha256 = model.sha256
        self.metadata = _metadata_of(model, in_child=save_memory)
        self.session = OnnxSession(model.path, self.metadata)
        if save_memory:
            release_free_memory()  # or the first run reserves its room in pages that the loading has left resident
        self.layout = self.session.describe(hints)

    def select(self, selection: Selection) -> None:
        self._selection = selection

    def upload(self, picture: Picture) -> UploadedFrame:
        return _CpuFrame(picture)

    def look(self, frame: UploadedFrame, region: Optional[Region] = None) -> None:
        assert isinstance(frame, _CpuFrame)
        self._tensor = letterbox(frame.picture, self.layout.input, region)
        self._placement = place_region(region or frame.whole, self.layout.input)
        self._is_wide = False

    def look_wide(self, frame: UploadedFrame, region: Optional[Region] = None) -> None:
        self.look(frame, region)
        self._is_wide = True

    def collect(self) -> Detections:
        outputs = self.session.run_frame(self._tensor, self.layout)
        head = self.layout.head
        detections = find_detections(outputs, head, self._selection, self._placement)
        self.wide_candidates = None
        if self._is_wide:
            wide_selection = self._selection.widened(head.classes)
            self.wide_candidates = find_detections(outputs, head, wide_selection, self._placement)
        return detections

    def close(self) -> None:
        del self.session
