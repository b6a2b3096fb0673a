"""Has TensorRT make a calibration table, and tries that table on the CPU before it is used."""

import logging
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Iterator, Optional

from edge.config.options import Config
from edge.core.errors import import_failure
from edge.inference.loader import calibration_table_path, file_at_given_size, hints_for, require_gpu, require_onnx
from edge.models.fetch import fetch
from edge.tools.calibration.frames import CalibrationFrames, with_quality_check
from edge.util.files import atomic_write, ensure_writable

if TYPE_CHECKING:
    from edge.tools.calibration.int8_trial import Int8Trial

log = logging.getLogger(__name__)


class Calibration:
    """Calibrates the configured model. Making one raises UserError without TensorRT, or without an ONNX file."""

    def __init__(self, config: Config) -> None:
        require_gpu()
        self._config = config
        file = fetch(config.model.source, config.model.sha256, config.paths.cache)
        require_onnx(file)
        # A table names tensors, so it serves every input size.
        self._model_file = file_at_given_size(config, file, hints_for(config, file))
        self.default_path = calibration_table_path(config, file)  # where `precision: int8` looks for the table

    def check_default_path(self) -> None:
        """Raises UserError if the table could not be saved there. It is best known before the work begins."""
        ensure_writable(self.default_path.parent, "--output")

    def save_at_default_path(self, table: bytes) -> None:
        with atomic_write(self.default_path) as file:
            file.write(table)

    def make_table(self, frames: CalibrationFrames, algorithm: str, min_agreement: float) -> bytes:
        """Returns a table whose simulated results agree with FP32's by `min_agreement`. 0 skips the simulation."""
        from edge.inference.gpu.build.calibrator import calibrate

        hints = hints_for(self._config, self._model_file)
        pictures = with_quality_check(frames.pictures)
        trial = self._open_trial() if min_agreement else None
        if trial:
            pictures = trial.keep_samples(pictures, frames.expected_count)
        table = calibrate(self._model_file.path, hints, algorithm, pictures, frames.expected_count)
        if not min_agreement:
            return table

        tried_table = self._run_trial(trial, table, min_agreement) if trial else None
        if tried_table is None:
            log.warning("the table was not tried, as ONNX Runtime cannot run the model here; check it with `edge eval`")
            return table
        return tried_table

    def _open_trial(self) -> Optional["Int8Trial"]:
        """Returns None if ONNX Runtime is missing or broken, or cannot run this model."""
        try:
            from edge.inference.cpu.onnx_session import OnnxRuntimeFailed
            from edge.tools.calibration.int8_trial import Int8Trial
        except ImportError as error:
            log.warning("%s", import_failure(error))
            return None
        try:
            return Int8Trial(self._config, self._model_file)
        except OnnxRuntimeFailed:
            return None

    def _run_trial(self, trial: "Int8Trial", table: bytes, min_agreement: float) -> Optional[bytes]:
        """Returns the table to use, or None if ONNX Runtime cannot run the simulation."""
        from edge.inference.cpu.onnx_session import OnnxRuntimeFailed

        try:
            with _backup_until_done(table, self._config.paths.cache / "calibration/untried.table"):
                return trial.drop_layers_until_accurate(table, min_agreement)
        except OnnxRuntimeFailed:
            return None


@contextmanager
def _backup_until_done(table: bytes, path: Path) -> Iterator[None]:
    """Saves the table, and removes that copy only if the block succeeds. Its frames may have taken a day to collect."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(table)
        log.info("until its trial ends well, TensorRT's table is kept as %s", path)
    yield
    with suppress(OSError):
        path.unlink()
