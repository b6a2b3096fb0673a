"""Gets an ONNX model's engine: from the cache, or else by building it."""

import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Callable, Dict, List, NamedTuple, Optional, Tuple

import tensorrt as trt

from edge.core.errors import EdgeError, UserError
from edge.inference.fitting.fitter import ModelFitter
from edge.inference.fitting.sizes import size_text
from edge.inference.gpu import sealed
from edge.inference.gpu.backend import GpuBackend
from edge.inference.gpu.build.builder import SerializedEngine
from edge.inference.gpu.build.supervisor import BuildResult, TimingCaches, build, check_plan
from edge.inference.gpu.cache import BuildOptions, EngineCache, EngineKey, shown_key_value
from edge.inference.gpu.cubin import cached_cubin
from edge.inference.gpu.device import Gpu
from edge.inference.gpu.engine import Engine, EngineRejected, load_engine
from edge.inference.selftest import SelfTestFailed
from edge.models.families import ModelHints
from edge.models.fetch import ModelFile
from edge.models.metadata import ModelMetadata
from edge.models.metadata_reader import read_metadata_in_child

log = logging.getLogger(__name__)

_UNVERIFIED = "the engine is unverified: ONNX Runtime cannot run this model to compare"
# The share by which a second execution context must raise the frame rate, to be worth its memory and its added latency.
_LEAST_SECOND_CONTEXT_GAIN = 0.1


class ExportedEngine(NamedTuple):
    """The content of a file from `edge engine export`."""

    name: str
    header: sealed.Header
    plan: bytes


def read_export(file: BinaryIO) -> ExportedEngine:
    """Raises UserError if the file is damaged, or is no engine."""
    with suppress(sealed.Damaged):
        header, plan = sealed.read_from(file, Path(file.name))
        if "key" in header:
            return ExportedEngine(file.name, header, plan)
    raise UserError(f"{file.name} is damaged, or not from `edge engine export`; copy it again")


class EngineSource:
    """Finds, builds or imports the engine of one model, with one set of options and the input size in `hints`.

    `fitter` resizes the model if a build needs that. Where a method takes `make_room`, that is called before a build.
    It may free the GPU, and returns whether the GPU stays busy.
    """

    def __init__(
        self, model: ModelFile, hints: ModelHints, options: BuildOptions, cache: Path, fitter: ModelFitter
    ) -> None:
        self._fitter = fitter
        self._model = model
        self._hints = hints
        self._options = options
        self._cache = EngineCache(cache)
        self._gpu = Gpu()
        self._key = EngineKey(
            model_sha256=model.sha256,
            tensorrt=trt.__version__,
            gpu=self._gpu.name,
            architecture=self._gpu.architecture,
            precision=options.precision,
            io_precision=options.io_precision,
            batch=options.batch,
            input_size=size_text(hints.size) if hints.size else None,
            calibration_sha256=options.table.sha256 if options.table else None,
            inputs=options.inputs,
            head="given" if hints.head or hints.anchors else None,
        )
        self.path_of_size_record = self._cache.size_record_path(self._key)

    @property
    def path(self) -> Path:
        """Returns the engine's file in the cache, which may not be there yet."""
        return self._cache.engine_path(self._key) if self._options.speed_rewrites else self._cache.bare_path(self._key)

    def cached_precisions(self) -> Dict[Optional[str], str]:
        """Returns the precision that this engine really has, for each input size that is cached. None is the native."""
        precisions = {}
        for path, header in self._cache.engines_at_any_size(self._key).items():
            size = header["key"]["input_size"]
            is_the_one_to_load = path == self._cache.engine_path(self._key._replace(input_size=size))
            if is_the_one_to_load or size not in precisions:
                precisions[size] = header["precision"]
        return precisions

    def open_backend(self, make_room: Callable[[], bool], contexts: Optional[int]) -> GpuBackend:
        """Returns a backend on the engine. If `contexts` is None, what the build measured decides their number."""
        cubin = cached_cubin(self._cache, self._gpu.architecture)
        engine, header = self._load_or_build(make_room)
        if contexts is None:
            gain = header.get("second_context_gain") or 0
            contexts = 2 if gain >= _LEAST_SECOND_CONTEXT_GAIN else 1
        return GpuBackend(
            self._gpu,
            engine,
            cubin,
            self._hints,
            model_sha256=self._model.sha256,
            batch=self._options.batch,
            contexts=contexts,
            precision=header["precision"],
            notes=header["notes"],
        )

    def ensure(
        self, make_room: Callable[[], bool], timing_cache: Optional[bytes] = None, rebuild: bool = False
    ) -> None:
        """Leaves an engine at `path` that TensorRT has loaded once. A build also draws on the user's `timing_cache`."""
        engine, _ = self._load_or_build(make_room, timing_cache, rebuild)
        with self._gpu:
            engine.close()

    def import_engine(self, export: ExportedEngine, gpu_is_busy: bool) -> None:
        """Puts another board's engine in the cache, if it is the one that this board would build, and works here."""
        header = export.header
        self._check_key(export)
        notes = [note for note in header["notes"] if note != _UNVERIFIED]  # this board's own test decides that
        plan = SerializedEngine(export.plan, header["precision"], notes, header["clues"].get("rewrites"))
        model = self._fitter.file_for(self._hints.size)
        with self._cache.writing():
            try:
                result = check_plan(model, self._hints, self._options, plan, self._may_try_two(gpu_is_busy))
                self._store(result, header["build_seconds"])
            except (SelfTestFailed, EngineRejected) as error:
                raise EdgeError(f"{export.name} failed its self-test: {error}; use `edge engine build` here") from None

    def _check_key(self, export: ExportedEngine) -> None:
        differences = self._key.differences(export.header["key"])
        if differences:
            listed = "; ".join(
                f"its {name} is {shown_key_value(name, value)}, not {shown_key_value(name, getattr(self._key, name))}"
                for name, value in differences.items()
            )
            raise UserError(
                f"{export.name} does not suit this board and configuration: {listed}. Export it from a board of the "
                "same kind and JetPack, with the same `model` options"
            )

    def _load_or_build(
        self, make_room: Callable[[], bool], timing_cache: Optional[bytes] = None, rebuild: bool = False
    ) -> Tuple[Engine, sealed.Header]:
        inode_before = self._inode()
        reason = "a new one was asked for"
        if not rebuild:
            try:
                loaded = self._load()
                if timing_cache:
                    log.warning("the engine is cached, so the timing cache was not used; add --rebuild to use it")
                return loaded
            except FileNotFoundError:
                reason = self._cache.why_absent(self._key, self._model.name)
            except (sealed.Damaged, EngineRejected) as error:
                reason = str(error)
        cached_cubin(self._cache, self._gpu.architecture)  # before the long build, so that a missing nvcc shows at once
        model = self._fitter.file_for(self._hints.size)
        with self._cache.writing():
            if self._inode() == inode_before:  # otherwise the process that held the lock has just built it
                gpu_is_busy = make_room()
                log.info("%s needs an engine: %s. On a Nano, a build takes up to 30 minutes", self._model.name, reason)
                self._build(model, timing_cache, gpu_is_busy)
        try:
            return self._load()
        except (sealed.Damaged, EngineRejected) as error:
            raise EdgeError(f"{error}, although it is new; check the disk and the TensorRT installation") from None

    def _inode(self) -> Optional[int]:
        """Returns the inode of the engine's file, which changes when the file is replaced."""
        return self.path.stat().st_ino if self.path.exists() else None

    def _may_try_two(self, gpu_is_busy: bool) -> bool:
        """Tells whether to measure a second execution context."""
        return self._gpu.has_room_for_two_contexts and not gpu_is_busy

    def _load(self) -> Tuple[Engine, sealed.Header]:
        header, plan = sealed.read(self.path)
        # After a rollback, the file may be from a later release that stores more fields.
        known_fields = {name: value for name, value in header["clues"].items() if name in ModelMetadata._fields}
        metadata = ModelMetadata(**known_fields)
        if len(known_fields) < len(ModelMetadata._fields):
            # An earlier release stored less, such as nothing about a graph that scales its own pixels.
            metadata = read_metadata_in_child(self._model.path)._replace(rewrites=metadata.rewrites)
        engine = load_engine(self._gpu, plan, metadata, self._hints.size, self._options.batch)
        for note in header["notes"]:
            log.warning("%s", note)
        return engine, header

    def _build(self, model: ModelFile, timing_cache: Optional[bytes], gpu_is_busy: bool) -> None:
        timing_path = self._cache.timing_path(self._key)
        known_timings: List[bytes] = []
        with suppress(FileNotFoundError, sealed.Damaged):
            _, stored_timings = sealed.read(timing_path)
            known_timings.append(stored_timings)
        if timing_cache:
            known_timings.append(timing_cache)
        timings = TimingCaches(known_timings)
        started = time.monotonic()
        try:
            result = build(model, self._hints, self._options, timings, self._may_try_two(gpu_is_busy))
            if gpu_is_busy:  # or a fitted engine would lose the second context that the one before it had
                result = result._replace(second_context_gain=self._gain_at_another_size())
            header = self._store(result, round(time.monotonic() - started, 1))
        finally:
            # Timings from a busy GPU would pick bad tactics for every later model.
            if timings.measured and not gpu_is_busy:
                sealed.write(timing_path, {}, timings.measured)
        log.info("built %s in %.0f s, %s", self.path, header["build_seconds"], header["self_test"])

    def _gain_at_another_size(self) -> Optional[float]:
        """Returns what a second context was measured to gain with this model at any size, if it was measured."""
        gains = [header.get("second_context_gain") for header in self._cache.engines_at_any_size(self._key).values()]
        return max((gain for gain in gains if gain is not None), default=None)

    def _store(self, result: BuildResult, build_seconds: float) -> sealed.Header:
        """Writes the engine's file. Other releases read its header, and `edge engine list --json` prints it."""
        is_verified = result.difference is not None
        header = {
            "key": self._key.as_stored(),
            "model": self._model.name,
            "precision": result.plan.precision,
            "self_test": "verified" if is_verified else "unverified",
            "self_test_difference": result.difference,
            "notes": result.plan.notes if is_verified else [*result.plan.notes, _UNVERIFIED],
            "build_seconds": build_seconds,
            "second_context_gain": result.second_context_gain,
            "clues": result.metadata._asdict(),
        }
        path_for = self._cache.rewritten_path if self._options.speed_rewrites else self._cache.bare_path
        sealed.write(path_for(self._key), header, result.plan.content)
        return header
