"""Keeps the model's input fitted to the cameras, under `input_size: auto`.

Detection never waits for this. The model goes on at the size that it has, while a better size is opened beside it.

    state      what happens                                              next state
    FITTED     the cameras' pictures or regions change                   DUE
    DUE        they have settled, and no further camera is expected      OPENING
    OPENING    the model opens at another size, or its size stays        FITTED
    OPENING    the pictures change again, and need yet another size      DUE
    OPENING    the build fails, or too little memory is free for it      WAITING
    WAITING    the pause is over, or the pictures need another size      DUE
"""

import enum
import logging
import time
from typing import Callable, List, Optional

from edge.capture.frame_sizes import FIRST_FRAME_SECONDS
from edge.config.options import Config
from edge.inference.backend import Backend
from edge.inference.fitting.sizes import holds, needed_size, pads_pictures, size_text
from edge.inference.loader import ModelLoader
from edge.models.shapes import InputSize
from edge.service.camera_pictures import CameraPictures
from edge.service.model_loading import (
    BUILD_BY_HAND,
    PAUSE_FOR_MEMORY,
    ModelLoading,
    NoRoomToBuild,
    explain_failure,
    require_room_to_build,
)

log = logging.getLogger(__name__)

_SETTLE_SECONDS = 1.0
_PAUSE_AFTER_FAILURE = 3600.0  # seconds


class RefitState(enum.Enum):
    FITTED = enum.auto()  # as well as the model allows
    DUE = enum.auto()
    OPENING = enum.auto()
    WAITING = enum.auto()


class _SizeStays(Exception):
    """There is no better size to open. The message, if there is one, tells the user why not."""


class _RefitAttempt:
    """Chooses the size for some pictures, and opens the model at that size. The loader's thread calls `open`."""

    def __init__(self, config: Config, in_use: Backend, pictures: List[InputSize]) -> None:
        self.pictures = pictures
        self.target: Optional[InputSize] = None  # the size that is being opened, once it has been chosen
        self._config = config
        self._model_sha256 = in_use.model_sha256
        self._layout = in_use.layout
        self._loader: Optional[ModelLoader] = None

    def open(self, make_room: Callable[[], bool]) -> Backend:
        loader = ModelLoader(self._config, save_memory=True)
        if not loader.fits or loader.model.file.sha256 != self._model_sha256:  # a new file is for a reload to take up
            raise _SizeStays
        self._loader = loader
        size = loader.size_for(self.pictures)
        target = size or loader.fitter.native_size()
        if not self._is_better(target, loader.fitter.native_size()):
            raise _SizeStays(self._why_not_fitted(loader, target))
        self.target = target
        backend = loader.open_beside_another(size, make_room)
        if loader.size_for(self.pictures) == size:
            return backend
        # The build has fallen back to a slower precision, so another size is now the best.
        backend.close()
        return self.open(make_room)

    def serves(self, pictures: List[InputSize]) -> bool:
        """Tells whether other pictures lead to the same size. While that cannot be told yet, it is assumed."""
        if self._loader is None or self.target is None:
            return True
        fitter = self._loader.fitter
        return fitter.rounded_size_for(pictures) == fitter.rounded_size_for(self.pictures)

    def _is_better(self, target: InputSize, native: InputSize) -> bool:
        """Tells whether to leave the size in use. One that suits the pictures is never left for a larger one."""
        in_use = (self._layout.input.width, self._layout.input.height)
        is_fitted = pads_pictures(self._layout) and holds(native, in_use)
        if is_fitted and holds(in_use, needed_size(native, self.pictures)):
            return not holds(target, in_use)
        return target != in_use

    def _why_not_fitted(self, loader: ModelLoader, target: InputSize) -> str:
        if loader.engines is None:
            return ""
        if loader.engines.imported_sizes():
            is_too_small = not holds(target, needed_size(loader.fitter.native_size(), self.pictures))
            if is_too_small:
                return (
                    f"the imported engine, of {size_text(target)}, shrinks a camera's picture more than the model's "
                    "own size would; `edge engine build --rebuild` builds one that fits"
                )
            return ""
        fitted = loader.fitter.rounded_size_for(self.pictures)
        if loader.engines.is_outrun(fitted, self.pictures):
            return (
                "the engine that fits the cameras has failed its self-test, and was built again in a slower precision, "
                "so it is not used"
            )
        if loader.engines.has_given_up(fitted):
            return f"the engine that fits the cameras has failed to build, and is not tried again; {BUILD_BY_HAND}"
        return ""


class Refitter:
    """Only the main thread calls it, and `wake` wakes that thread."""

    def __init__(self, pictures: CameraPictures, wake: Callable[[], None]) -> None:
        self._camera_pictures = pictures
        self._wake = wake
        self.state = RefitState.FITTED
        self.loading: Optional[ModelLoading] = None
        self._attempt: Optional[_RefitAttempt] = None  # the latest
        self._pictures: List[InputSize] = []
        self._changed_at = 0.0
        self._retry_at = 0.0
        self._problem: Optional[str] = None

    @property
    def target(self) -> Optional[InputSize]:
        """Returns the size at which the model is being opened, once that has been chosen."""
        return self._attempt.target if self._attempt and self.state is RefitState.OPENING else None

    @property
    def note(self) -> Optional[str]:
        """Returns a sentence for the status, if the input is not the size that it could be."""
        if self.target:
            return f"the model is being prepared for {size_text(self.target)}, which fits the cameras"
        return self._problem

    def reset(self) -> None:
        """Gives up any work, and forgets the model. Call it when another model is on its way."""
        self._cancel()
        self.state = RefitState.FITTED
        self._attempt = None
        self._pictures = []
        self._problem = None

    def step(self, config: Config, in_use: Backend) -> Optional[Backend]:
        """Makes each change of state that is due, and never waits. Returns a backend to switch to, if one is ready."""
        if config.model.input_size != "auto":
            return None
        now = time.monotonic()
        pictures = self._camera_pictures.known(config)
        if pictures != self._pictures:
            self._pictures = pictures
            self._changed_at = now
        if self._is_outdated():
            self._cancel()
            self._attempt = None
            self.state = RefitState.DUE
        if self.loading and self.loading.done:
            return self._finish(self.loading, now)
        if self.state is RefitState.WAITING and now >= self._retry_at:
            self.state = RefitState.DUE
        if self.state is RefitState.DUE and self._have_settled(now):
            self._start(config, in_use)
        return None

    def _is_outdated(self) -> bool:
        """Tells whether the latest attempt was for pictures that are no longer those to be seen."""
        attempt = self._attempt
        if attempt is None:
            return True
        if attempt.pictures == self._pictures:
            return False
        if self.state is RefitState.FITTED or (attempt.target is None and self.state is RefitState.WAITING):
            return True
        return not attempt.serves(self._pictures)

    def _have_settled(self, now: float) -> bool:
        waited = now - self._changed_at
        if self._camera_pictures.expects_more() and waited < FIRST_FRAME_SECONDS:
            return False
        return bool(self._pictures) and waited >= _SETTLE_SECONDS

    def _start(self, config: Config, in_use: Backend) -> None:
        def refuse_without_room() -> bool:
            require_room_to_build(config)
            return True

        self.state = RefitState.OPENING
        self._attempt = _RefitAttempt(config, in_use, self._pictures)
        self.loading = ModelLoading(config, self._attempt.open, refuse_without_room, self._wake, progress=None)

    def _finish(self, loading: ModelLoading, now: float) -> Optional[Backend]:
        self.loading = None
        self.state = RefitState.FITTED
        try:
            backend = loading.result()
        except _SizeStays as reason:
            self._report(str(reason) or None)
        except Exception as error:
            self.state = RefitState.WAITING
            self._retry_at = now + (PAUSE_FOR_MEMORY if isinstance(error, NoRoomToBuild) else _PAUSE_AFTER_FAILURE)
            self._report(f"detection goes on without the engine that fits the cameras: {explain_failure(error)}")
        else:
            self._report(None)
            return backend
        return None

    def _report(self, problem: Optional[str]) -> None:
        if problem and problem != self._problem:
            log.warning("%s", problem)
        self._problem = problem

    def _cancel(self) -> None:
        if self.loading:
            self.loading.cancel()
            self.loading = None
