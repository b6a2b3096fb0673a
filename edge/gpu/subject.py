"""The ONNX model that a build child works on, and what ONNX Runtime makes of it."""

from contextlib import suppress
from pathlib import Path
from typing import Any, List, Optional, Sequence

import numpy as np

from edge.detect.letterbox import letterbox
from edge.detect.selftest import SelfTestFailed, generated_picture, judge
from edge.errors import UserError
from edge.gpu.engine import Engine
from edge.models import onnx_file
from edge.models.families import Recipe
from edge.models.fitting import fit
from edge.models.layout import Layout, Tensor
from edge.models.shapes import fixed_input
from edge.models.tables import Outputs, of_frame

_CANNOT_BATCH = "this model's graph is tied to its batch size; export it with a dynamic batch, or set model.batch: 1"


class Subject:
    """All that ONNX Runtime can find wrong is found here, not after a build of half an hour."""

    def __init__(self, path: Path, recipe: Recipe, batch: int) -> None:
        self.path, self._recipe = path, recipe
        model = onnx_file.load(path)
        self.clues = onnx_file.clues_of(model)
        inputs = onnx_file.inputs_of(model)
        own = fixed_input(inputs, self.clues, recipe.size, batch)
        self.input = own if own.shape[0] > 1 else own.with_batch(batch)
        self.rebatched = self.input != own
        fit(model, self.input)
        self.operators = [node.op_type for node in model.graph.node]
        self.content: bytes = model.SerializeToString()
        del model
        self.layout: Optional[Layout] = None
        self._expected: Optional[List[Outputs]] = None
        with suppress(ImportError):
            self._consult_onnx_runtime()

    def _consult_onnx_runtime(self) -> None:
        from edge.detect.onnx_session import CannotRun, OnnxSession

        try:
            session = OnnxSession(self.path, self.clues)
            layout = session.describe(self._recipe)
        except CannotRun:  # a plugin, or an opset too new for this ONNX Runtime
            return
        tensor = self._test_input(layout)
        self.layout, self._expected = layout, [session.run(frame[None]) for frame in tensor]
        if self.rebatched:
            try:
                outputs = OnnxSession(self.path, self.clues, self.content).run(tensor)
                if any(outputs[out.name].shape != out.with_batch(len(tensor)).shape for out in layout.outputs):
                    raise UserError(_CANNOT_BATCH)
                self._judge(outputs, self._expected, layout, "cpu")
            except (CannotRun, SelfTestFailed):
                raise UserError(_CANNOT_BATCH) from None

    def _test_input(self, layout: Layout) -> np.ndarray:
        pictures = (generated_picture(layout.input.width, layout.input.height, n) for n in range(self.input.shape[0]))
        return np.concatenate([letterbox(picture, layout.input) for picture in pictures])

    def check_parsed(self, outputs: Sequence[Tensor]) -> Optional[Layout]:
        """The best layout that can be had before a build. Raises if there can be none."""
        if self.layout or any(-1 in tensor.shape for tensor in outputs):
            return self.layout
        if self.rebatched and any(tensor.shape[:1] != self.input.shape[:1] for tensor in outputs):
            raise UserError(_CANNOT_BATCH)
        return self._recipe.describe([self.input], outputs, self.clues)

    @staticmethod
    def _judge(outputs: Outputs, expected: Sequence[Any], layout: Layout, precision: str) -> float:
        return max(judge(of_frame(outputs, n), it, layout.head, precision) or 0 for n, it in enumerate(expected))

    def self_test(self, engine: Engine, precision: str) -> Optional[float]:
        """The difference from ONNX Runtime, if that runs the model. Raises SelfTestFailed."""
        if engine.inputs[0].shape != self.input.shape:
            raise SelfTestFailed(f"its input is {engine.inputs[0]}, and the model's {self.input}")
        # Wrong labels are no reason to throw a new engine away.
        layout = self.layout or engine.describe(self._recipe._replace(check_classes=None))
        tensor = self._test_input(layout)
        outputs = engine.run(tensor)
        if self._expected:
            return self._judge(outputs, self._expected, layout, precision)
        # With no reference, a frame must at least give the same in each place of the batch.
        backwards = engine.run(tensor[::-1])
        self._judge(outputs, [of_frame(backwards, n) for n in reversed(range(len(tensor)))], layout, precision)
        return None
