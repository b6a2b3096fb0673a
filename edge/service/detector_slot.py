"""The states of the configured model. Whichever it is in, the one from before an edit keeps detecting.

    state     what happens                                             next state
    any       an edit names the model that is loaded                   IN_USE
    any       an edit names another model                              DUE
    DUE       the loader is free, and starts                           OPENING
    OPENING   the model opens                                          IN_USE
    OPENING   it fails with a UserError, and the edit is rolled back   IN_USE, or DUE if no model is loaded
    OPENING   it fails for a reason that may pass                      WAITING
    WAITING   the pause is over                                        DUE
    IN_USE    it is unloaded for a build that an edit has cancelled    DUE

reconcile.py decides what follows a failure. While a model is IN_USE, refit.py may open it again at an input size that
suits the cameras better. That is no new model, so it changes no state here.
"""

import enum
import logging
import time
from contextlib import suppress
from functools import partial
from typing import Callable, NamedTuple, Optional

from edge.config.options import Config
from edge.core.errors import EdgeError, UserError
from edge.inference.backend import Backend
from edge.service.camera_pictures import CameraPictures
from edge.service.detection_loop import DetectionLoop, ModelSetup
from edge.service.model_loading import (
    TOO_LITTLE_MEMORY,
    ModelIdentity,
    ModelLoading,
    explain_failure,
    memory_is_short,
    model_identity,
    open_soonest,
    pause_before_retry,
)
from edge.service.model_setups import can_serve, class_names, make_setup, same_detector, with_plan_of
from edge.service.refit import Refitter
from edge.util.logs import RepeatingFault
from edge.util.quoting import quoted

log = logging.getLogger(__name__)


class ModelState(enum.Enum):
    """How far the model that the configuration names has come."""

    DUE = enum.auto()
    OPENING = enum.auto()
    WAITING = enum.auto()  # for another try. Meanwhile the old model goes on, or the last good one stands in
    IN_USE = enum.auto()


class DetectorActivity(enum.Enum):
    """What the classifiers must know of the detector, since it comes first."""

    UNLOADED = enum.auto()
    OPENING = enum.auto()  # one detects, and another model or size is being opened, which may need a build
    SETTLED = enum.auto()


class CheckedEdit(NamedTuple):
    """A configuration that the detector can take up without failing."""

    config: Config
    identity: ModelIdentity  # of the model that it names
    setup: Optional[ModelSetup]  # how the model that is loaded runs under it


class DetectorSlot:
    """Only the main thread calls it, and `wake` wakes that thread.

    `announce_backend` gets the name of each setup's backend, before the detection loop gets that setup.
    """

    def __init__(
        self,
        config: Config,
        pictures: CameraPictures,
        detection: DetectionLoop,
        announce_backend: Callable[[str], None],
        wake: Callable[[], None],
    ) -> None:
        self._config = config
        self._pictures = pictures
        self._detection = detection
        self._announce_backend = announce_backend
        self._wake = wake
        self._refitter = Refitter(pictures, wake)

        self.state = ModelState.DUE
        self.problem: Optional[str] = None  # why the latest try has failed

        self._loading: Optional[ModelLoading] = None  # of the configured model, or in WAITING of its stand-in
        self._setup: Optional[ModelSetup] = None  # the latest that the detection loop was given
        self._loaded: Optional[ModelIdentity] = None  # of the model in that setup
        self._unload_requested = False
        self._failures = 0
        self._retry_at = 0.0
        self._failure_log = RepeatingFault(log)

    @property
    def loading(self) -> Optional[ModelLoading]:
        """Returns the opening of a model that is under way, if there is one."""
        return self._loading or self._refitter.loading

    @property
    def fitting_note(self) -> Optional[str]:
        """Returns what is being done to fit the model's input to the cameras, or what keeps it from that."""
        return self._refitter.note

    @property
    def activity(self) -> DetectorActivity:
        if self._setup is None:
            return DetectorActivity.UNLOADED
        # A retry does not count, or a detector that keeps failing would keep a classifier's build from ever ending.
        is_first_try = self.state is ModelState.OPENING and self._failures == 0
        return DetectorActivity.OPENING if is_first_try or self._refitter.target else DetectorActivity.SETTLED

    # Edits and saves. Each has a check that changes nothing, and then a step that cannot fail.

    def check_edit(self, config: Config) -> CheckedEdit:
        """Raises UserError if the configuration names the model that is loaded, and that cannot serve it."""
        identity = model_identity(config)
        setup = self._setup
        if setup and identity == self._loaded:
            setup = make_setup(setup.backend, config)
        elif setup:
            with suppress(UserError):  # the configuration may name classes that only the new model has
                setup = with_plan_of(config, setup)
        return CheckedEdit(config, identity, setup)

    def apply_edit(self, edit: CheckedEdit) -> None:
        """Takes up an edit or a reload, either of which also ends any pause after a failure."""
        self._config = edit.config
        self._use(edit.setup)
        if self._loading and self._loading.identity != edit.identity:
            self._loading.cancel()
            self._loading = None
        self._failures = 0
        self.problem = None
        if edit.identity == self._loaded:
            self.state = ModelState.IN_USE
        else:
            self._refitter.reset()
            self.state = ModelState.OPENING if self._loading else ModelState.DUE

    def check_figures(self, config: Config) -> Optional[ModelSetup]:
        """Returns the setup for `apply_figures`. Raises UserError unless the figures are known to suit the model."""
        setup = self._setup
        if setup and self.state is ModelState.IN_USE:
            return make_setup(setup.backend, config)
        if setup and can_serve(setup, self._config):
            return with_plan_of(config, setup)
        unchecked = class_names(config) - class_names(self._config)
        if unchecked:
            raise UserError(
                f"the class {quoted(min(unchecked))} cannot be checked until the model is ready; save again then, or "
                "save the figure without it"
            )
        return setup

    def apply_figures(self, config: Config, setup: Optional[ModelSetup]) -> None:
        """Takes up a configuration that differs only in figures. That changes no state."""
        self._config = config
        self._use(setup)

    def _use(self, setup: Optional[ModelSetup]) -> None:
        if setup == self._setup:
            return
        if setup:
            self._announce_backend(setup.backend.name)
        self._setup = setup
        self._detection.change(setup)

    # The model's states. None of these methods waits.

    def finish_loading(self) -> bool:
        """Switches detection to a model that has opened, and returns whether the state has become IN_USE by that.

        Raises EdgeError if the configured model has failed. The caller must then apply an edit, or call `retry_later`.
        """
        if self._unload_requested:
            self._unload()
        loading = self._loading
        if loading is None or not loading.done:
            return False
        self._loading = None
        try:
            return self._adopt(loading)
        except Exception as error:
            failure = explain_failure(error)
        if same_detector(loading.config, self._config):
            raise failure
        # The failure says nothing about today's configuration: an edit came meanwhile, or this was a stand-in.
        if self.state is ModelState.OPENING:
            self.state = ModelState.DUE
        return False

    def retry_later(self, error: EdgeError, stand_in: Optional[Config]) -> None:
        """Waits for another try. If no model is loaded, that of `stand_in` is opened meanwhile."""
        self.state = ModelState.WAITING
        self.problem = str(error)
        self._retry_at = time.monotonic() + pause_before_retry(error, self._failures)
        self._failures += 1
        self._failure_log.report(f"{error}. Trying again")
        if stand_in and self._loaded is None:
            self._start_loading(stand_in)

    def step(self) -> None:
        """Starts the opening or the refit that is due, and switches to a refitted model once that is open."""
        if self.state is ModelState.WAITING and time.monotonic() >= self._retry_at:
            self.state = ModelState.DUE
        if self.state is ModelState.DUE and self._loading is None:
            self.state = ModelState.OPENING
            self._start_loading(self._config)
        if self.state is ModelState.IN_USE and self._setup:
            refitted = self._refitter.step(self._config, self._setup.backend)
            if refitted:
                self._use(self._setup._replace(backend=refitted))

    def _start_loading(self, config: Config) -> None:
        self._loading = ModelLoading(config, partial(open_soonest, config, self._pictures), self._make_room, self._wake)

    def _adopt(self, loading: ModelLoading) -> bool:
        """Switches detection to the model that has just opened. Returns False if that is only a stand-in."""
        backend = loading.result()
        is_stand_in = loading.identity.options != model_identity(self._config).options
        try:
            setup = make_setup(backend, loading.config if is_stand_in else self._config)
        except UserError:
            backend.close()
            raise
        if is_stand_in and self._config.saved_figures and can_serve(setup, self._config):
            setup = with_plan_of(self._config, setup)  # the page may have saved while the stand-in was opening
        self._loaded = loading.identity
        self._use(setup)
        _warn_of_unfilled_batches(backend, len(self._config.cameras))
        if is_stand_in:
            return False
        self.state = ModelState.IN_USE
        self.problem = None
        return True

    # Making room for a build.

    def _make_room(self) -> bool:
        """Has the old model unloaded if memory is short. Returns whether detection goes on beside the build.

        The loader's thread calls this, so it leaves the unloading to the next `finish_loading`, and waits for that.
        """
        if self._loaded and memory_is_short(self._config):
            log.warning("%s, so detection stops until the new engine is built", TOO_LITTLE_MEMORY)
            self._unload_requested = True
            self._wake()
            while self._unload_requested or not self._detection.changes_applied:
                time.sleep(0.05)
        return self._loaded is not None

    def _unload(self) -> None:
        self._refitter.reset()
        self._loaded = None
        self._use(None)
        self._unload_requested = False
        if self.state is ModelState.IN_USE:
            self.state = ModelState.DUE


def _warn_of_unfilled_batches(backend: Backend, cameras: int) -> None:
    if backend.batch > cameras:
        log.warning(
            "the engine takes batches of %d, which %d camera(s) cannot fill, and a half-full batch takes as long as a "
            "full one; lower model.batch",
            backend.batch,
            cameras,
        )
