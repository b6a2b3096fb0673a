"""Makes checked copies of an ONNX model for other input sizes. It loads onnx, so the daemon leaves it to a child."""

import copy
from pathlib import Path

from edge.core.errors import UserError
from edge.inference.cpu.onnx_session import OnnxRuntimeFailed
from edge.inference.fitting.check import check_resized
from edge.inference.fitting.runnable_graph import RunnableGraph
from edge.models import onnx_file
from edge.models.families import ModelHints
from edge.models.rewrites.axes import CannotResize
from edge.models.rewrites.nms_plugin import detach_plugin
from edge.models.rewrites.resize import resize_input
from edge.models.shapes import InputSize


class ModelResizer:
    """Resizes the model in one file. Raises CannotResize if ONNX Runtime cannot run that, to compare with.

    A model that is refused at any size, as for want of its anchors, raises that UserError, with the lines to add.
    """

    def __init__(self, path: Path, hints: ModelHints) -> None:
        self._path = path
        self._hints = hints._replace(size=None, check_classes=None)
        model = onnx_file.load(path)
        self._plugin = detach_plugin(model)
        if self._plugin:  # what is left reads like a YOLOv8, whose preprocessing is also that of the plugin's family
            self._hints = self._hints._replace(family="yolov8")
        try:
            self.original = RunnableGraph(path, model, self._hints)
        except UserError as error:
            if not (self._plugin or isinstance(error, OnnxRuntimeFailed)):
                raise
            raise CannotResize(f"it does not run on the CPU, to compare with: {_first_line(error)}") from None
        self.largest_stride = max(self.original.strides.values(), default=1)

    def resized(self, size: InputSize) -> bytes:
        """Returns the ONNX file for this size. Raises CannotResize."""
        model = copy.deepcopy(self.original.model)
        resize_input(model, self.original.trace, self.original.input, size)
        try:
            check_resized(self.original, RunnableGraph(self._path, model, self._hints))
        except UserError as error:
            raise CannotResize(f"the resized graph does not work: {_first_line(error)}") from None
        if self._plugin:
            self._plugin.attach_to(model)
        return model.SerializeToString()


def _first_line(error: UserError) -> str:
    """Returns an error's cause without its remedy, which is meant for a file that is to run as it is."""
    return str(error).splitlines()[0]
