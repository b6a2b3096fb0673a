"""Opens a model in the background. That may take a download, and a build of half an hour."""

import logging
import os
import threading
from functools import partial
from pathlib import Path
from typing import Callable, NamedTuple, Optional

import numpy as np

from edge.board.processors import read_memory
from edge.config.options import Config, ModelConfig
from edge.core.errors import EdgeError, import_failure
from edge.core.picture import Picture
from edge.inference.backend import Backend
from edge.inference.loader import open_backend
from edge.models.download import DownloadError
from edge.scene.rules import check_plan
from edge.service.camera_pictures import CameraPictures
from edge.util.files import FileStamp, file_stamp
from edge.util.progress import set_observer

log = logging.getLogger(__name__)

_MEMORY_FOR_A_BUILD = 1.5e9  # bytes
TOO_LITTLE_MEMORY = f"under {_MEMORY_FOR_A_BUILD / 1e6:.0f} MB are free"
BUILD_BY_HAND = "to build it, stop the service and run `edge engine build`"
PAUSE_FOR_MEMORY = 600.0  # seconds

# Seconds before the first retry, and the most to which that pause doubles.
_DOWNLOAD_RETRY = (2.0, 600.0)
_BUILD_RETRY = (30.0, 6 * 3600.0)


class NoRoomToBuild(EdgeError):
    """Too little memory is free to build beside the engine that works."""


class ModelIdentity(NamedTuple):
    """Differs whenever the backend must be opened anew: for another model, or another file under the same name."""

    options: ModelConfig  # without the labels, which an open backend does not depend on
    model_stamp: FileStamp


def model_stamp(source: str) -> FileStamp:
    """Returns the stamp of a model that is a local file. A catalogue's name or an address has none."""
    return file_stamp(Path(source)) if os.path.isabs(source) else None


def model_identity(config: Config) -> ModelIdentity:
    return ModelIdentity(config.model.replace(labels=None), model_stamp(config.model.source))


def open_soonest(config: Config, pictures: CameraPictures, make_room: Callable[[], bool]) -> Backend:
    """Opens the model on any engine that is cached. With none, it builds the one that fits the cameras."""
    backend, _ = open_backend(
        config,
        make_room,
        save_memory=True,
        pictures=pictures.find(config),
        prefer_cached=True,
        check_layout=partial(check_plan, config),
    )
    return backend


def memory_is_short(config: Config) -> bool:
    """Tells whether too little memory is free to build an engine."""
    free = read_memory(config.board.root)["available"]
    return free is not None and free < _MEMORY_FOR_A_BUILD


def require_room_to_build(config: Config) -> None:
    """Raises NoRoomToBuild if memory is short. It is for builds that are not worth unloading the detector."""
    if memory_is_short(config):
        raise NoRoomToBuild(f"{TOO_LITTLE_MEMORY}, too few for a build beside the daemon; {BUILD_BY_HAND}")


def pause_before_retry(error: EdgeError, earlier_failures: int) -> float:
    """Returns the seconds to wait after a failure that may pass."""
    first_pause, longest_pause = _DOWNLOAD_RETRY if isinstance(error, DownloadError) else _BUILD_RETRY
    return min(first_pause * 2 ** min(earlier_failures, 20), longest_pause)


def explain_failure(error: Exception) -> EdgeError:
    """Words any failure of a new model as one with a remedy, since none may end a daemon that works."""
    if isinstance(error, EdgeError):
        return error
    if isinstance(error, ImportError):
        return import_failure(error)
    log.debug("opening the model failed", exc_info=error)
    return EdgeError(f"opening the model failed with {error!r}; check disk and memory")


class _Cancelled(BaseException):
    """Ends the loading thread from inside a progress report, past any `except Exception` on the way."""


class ModelLoading:
    """One attempt to open a model of `config`. Its thread starts at once, and calls `on_done` at its end.

    The thread calls `open_model` with a function to call before an engine is built. That one calls `make_room`, which
    returns whether detection goes on beside the build.
    """

    def __init__(
        self,
        config: Config,
        open_model: Callable[[Callable[[], bool]], Backend],
        make_room: Callable[[], bool],
        on_done: Callable[[], None],
        progress: Optional[str] = "loading the model",
    ) -> None:
        self.config = config
        self.identity = model_identity(config)
        self.progress = progress
        self.done = False
        self._open_model = open_model
        self._make_room = make_room
        self._on_done = on_done
        self._backend: Optional[Backend] = None
        self._error: Optional[Exception] = None
        self._cancelled = False
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="loader", daemon=True)
        self._thread.start()

    def result(self) -> Backend:
        """Hands over the backend once `done` is set, or raises the error that the thread met."""
        backend = self._take_backend()
        if backend is None:
            assert self._error is not None
            raise self._error
        return backend

    def cancel(self) -> None:
        """Ends the attempt at its next progress report, and closes the backend if that is already open."""
        self._cancelled = True
        backend = self._take_backend()
        if backend:
            backend.close()

    def join(self, timeout: float) -> bool:
        """Returns whether the thread has ended."""
        self._thread.join(max(0.0, timeout))
        return not self._thread.is_alive()

    def _take_backend(self) -> Optional[Backend]:
        """Gives the backend to exactly one caller, so that it is never closed twice."""
        with self._lock:
            backend = self._backend
            self._backend = None
        return backend

    def _run(self) -> None:
        set_observer(self._note_progress)
        try:
            backend = self._open()
            with self._lock:
                self._backend = backend
            if self._cancelled:
                self.cancel()
        except _Cancelled:
            pass
        except Exception as error:
            self._error = error
        self.done = True
        self._on_done()

    def _open(self) -> Backend:
        backend = self._open_model(self._before_build)
        try:
            # A model that loads may still fail to run, and must do so before it replaces one that works.
            backend.submit(Picture(np.zeros((64, 64, 3), np.uint8)))
            backend.collect()
        except BaseException:
            backend.close()
            raise
        return backend

    def _before_build(self) -> bool:
        self._note_progress("starting a build")
        return self._make_room()

    def _note_progress(self, text: str) -> None:
        self.progress = text
        if self._cancelled:
            raise _Cancelled
