"""Brings cameras, outputs and the model in line with the configuration, touching only what differs.

An edit is either refused, and then changes nothing, or its cameras, figures and outputs apply at once. A new model
takes time, so it goes through the states in detector_slot.py while the old one keeps detecting. If that model proves
unusable, the whole edit is undone. The failure of a refit or of a classifier undoes no edit.

`_roll_back` is the only way back to the last good configuration. Where that is no help against a figure which the page
saved, the model runs without that figure.
"""

import logging
from typing import Callable, List, Optional

from edge.capture.cameras import Cameras
from edge.capture.frame_sizes import FrameSizes
from edge.config.camera_source import RECORDING
from edge.config.figure_file import layer_file
from edge.config.options import Config
from edge.core.errors import EdgeError, UserError
from edge.models.download import DownloadError
from edge.outputs.dispatcher import Dispatcher
from edge.service.camera_pictures import CameraPictures
from edge.service.classifier_set import ClassifierSet
from edge.service.config_files import ConfigFiles
from edge.service.detection_loop import DetectionLoop
from edge.service.detector_slot import DetectorActivity, DetectorSlot, ModelState
from edge.service.layered_loader import ConfigVersion
from edge.service.model_loading import ModelLoading
from edge.service.model_setups import same_detector
from edge.util.identity import is_jetson

log = logging.getLogger(__name__)


class Reconciler:
    """Applies the configuration and its edits. Only the main thread calls it, and `wake` wakes that thread.

    With `unattended`, as under systemd, a first model that cannot be opened is tried again for ever. Otherwise that
    ends the daemon, unless it was a download that failed.
    """

    def __init__(
        self,
        files: ConfigFiles,
        first: ConfigVersion,
        cameras: Cameras,
        detection: DetectionLoop,
        dispatcher: Dispatcher,
        unattended: bool,
        wake: Callable[[], None],
    ) -> None:
        self._files = files
        self._cameras = cameras
        self._dispatcher = dispatcher
        self._unattended = unattended
        sizes = FrameSizes(first.config.paths.cache, is_jetson(first.config.board.root))
        self._pictures = CameraPictures(cameras, sizes)
        self.classifiers = ClassifierSet(first.config, detection, wake)
        self.detector = DetectorSlot(first.config, self._pictures, detection, self.classifiers.follow_backend, wake)
        self.version = first  # the one in use
        self.needs_restart: List[str] = []  # the edited sections that only a restart applies

    @property
    def config(self) -> Config:
        return self.version.config

    @property
    def loadings(self) -> List[ModelLoading]:
        """Returns each opening of a model or a classifier that a stop must end."""
        of_detector = self.detector.loading
        return [*self.classifiers.loadings, of_detector] if of_detector else self.classifiers.loadings

    # Applying a configuration.

    def start(self) -> None:
        """Applies the first configuration, or else the last good one."""
        try:
            self._apply(self.version)
        except UserError as error:
            if self._roll_back(self._files.last_good(), error):
                return
            if not self._unattended:
                raise
            self._apply(self.version, wait_for_files=True)  # an output's disk may be mounted later

    def apply_edit(self, edited: ConfigVersion) -> None:
        """Applies all of an edit that needs no restart, or rejects the whole edit."""
        running = self.config
        wanted = edited.config
        config = self._as_without_restart(wanted)
        # New folders have not been tried, so they must not become part of the last good configuration.
        version = edited._replace(config=config, may_become_last_good=wanted.paths == running.paths)
        try:
            self.classifiers.check_edit(wanted)
            self._apply(version)
        except UserError as error:
            self._files.reject(error)
            return
        self.needs_restart = [name for name in Config.declarations() if getattr(config, name) != getattr(wanted, name)]
        log.info("the configuration was reloaded")
        if wanted.saved_figures and wanted.paths.state != running.paths.state:
            log.warning("the page's figures stay in %s; to keep them, move it too", layer_file(running.paths.state))

    def apply_figures(self, config: Config, store: Callable[[], None]) -> None:
        """Applies a configuration that differs only in figures, once `store` has returned.

        If the model cannot serve it, or `store` raises, nothing has changed.
        """
        setup = self.detector.check_figures(config)
        store()
        self._dispatcher.configure(config, wait_for_files=True)  # no output has changed, so none needs a check
        self.version = self.version._replace(config=config)
        self.classifiers.configure(config)
        self.detector.apply_figures(config, setup)
        self._configure_running_cameras()

    def _apply(self, version: ConfigVersion, wait_for_files: bool = False) -> None:
        """Raises UserError before it has changed anything, or else applies the whole version."""
        edit = self.detector.check_edit(version.config)
        self._dispatcher.configure(version.config, wait_for_files)

        # Nothing can fail from here on.
        self.version = version
        self.classifiers.configure(version.config)
        self.detector.apply_edit(edit)
        self._configure_running_cameras()
        if self.detector.state is ModelState.IN_USE:
            self._files.remember_as_good(version)

    def _as_without_restart(self, wanted: Config) -> Config:
        """Returns the configuration with the running values of all that only a restart can change."""
        board = self.config.board.replace(thermal=wanted.board.thermal)
        return wanted.replace(paths=self.config.paths, board=board)

    def _configure_running_cameras(self) -> None:
        if self._cameras.feeds:  # otherwise they start with the first model, so that a recording loses no frames
            self._cameras.configure(self.config.cameras)

    # Following the models as they open.

    def step(self) -> None:
        """Makes each change of state that is due. It never waits."""
        self._pictures.observe()
        try:
            if self.detector.finish_loading():
                self._files.remember_as_good(self.version)
        except EdgeError as error:
            self._handle_failed_model(error)
        self.detector.step()
        self.classifiers.step(self.detector.activity)
        if self.detector.activity is not DetectorActivity.UNLOADED and not self._cameras.feeds:
            self._start_cameras()

    def _start_cameras(self) -> None:
        """Starts the cameras, unless they are all recordings that could end before their classifiers are ready."""
        cameras = self.config.cameras
        will_end = all(camera.source.kind == RECORDING and not camera.loop for camera in cameras.values())
        if will_end and not self._unattended and self.classifiers.is_on_first_tries:
            return
        self._cameras.configure(cameras)

    # When a model fails.

    def _handle_failed_model(self, error: EdgeError) -> None:
        fallback = self._last_good_with_other_detector()
        if isinstance(error, UserError) and (self._roll_back(fallback, error) or self._leave_out_faulty_figures(error)):
            return
        has_ever_detected = bool(self._cameras.feeds)
        keeps_trying = fallback or has_ever_detected or self._unattended or isinstance(error, DownloadError)
        if not keeps_trying:
            raise error
        self.detector.retry_later(error, stand_in=fallback.config if fallback else None)

    def _last_good_with_other_detector(self) -> Optional[ConfigVersion]:
        """Returns the last good configuration, unless it would fail in the same way."""
        last_good = self._files.last_good()
        if last_good is None or same_detector(last_good.config, self.config):
            return None
        return last_good._replace(config=self._as_without_restart(last_good.config))

    def _roll_back(self, last_good: Optional[ConfigVersion], cause: EdgeError) -> bool:
        """Returns to the last good configuration. Returns False if there is none, or if it no longer works either."""
        if last_good is None:
            return False
        try:
            self._apply(last_good)
        except UserError:
            return False
        self._files.reject(cause)
        return True

    def _leave_out_faulty_figures(self, cause: UserError) -> bool:
        """Goes on without the saved figures that the model cannot serve. Returns False if they are not the cause."""
        version = self._files.loader.without_faulty_figures(self.version, cause)
        if version is None:
            return False
        config = self._as_without_restart(version.config)
        version = version._replace(config=config, may_become_last_good=self.version.may_become_last_good)
        try:
            self._apply(version, wait_for_files=True)
        except UserError:
            return False
        return True
