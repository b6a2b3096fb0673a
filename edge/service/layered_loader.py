"""Makes the daemon's versions of the configuration: the files' contents, under the figures that the page has saved."""

import logging
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Optional, Sequence

from edge.config.figure_layer import FigureLayer
from edge.config.layer_conflicts import is_conflict_with_layer, without_suspects
from edge.config.layers import ConfigContents, merged_layers
from edge.config.load import find_page_layer, load
from edge.config.options import Config
from edge.config.tree import ConfigError, Node
from edge.core.errors import UserError
from edge.service.layer_keeper import LayerKeeper

log = logging.getLogger(__name__)


class ConfigVersion(NamedTuple):
    config: Config
    contents: ConfigContents  # of the files that it was made from
    may_become_last_good: bool = True
    is_last_good: bool = False
    figures_problem: Optional[str] = None  # why some figures that the page saved are left out


class LayeredLoader:
    """Is given the files' contents, and takes the saved figures from `keeper`. Only the main thread calls it."""

    def __init__(self, file: Optional[Path], overrides: Sequence[Node], check_files: bool, keeper: LayerKeeper) -> None:
        self._file = file
        self._overrides = overrides
        self._check_files = check_files
        self._keeper = keeper
        # Parsing is most of a save's time. A save needs the files in use, the rejected and the last good ones.
        self._parse = lru_cache(maxsize=3)(lambda contents: merged_layers(file, [], [], contents))

    def tree_of(self, contents: ConfigContents) -> Node:
        """Returns what the files say, without the saved figures and the flags. Raises ConfigError."""
        return self._parse(contents)

    def load(self, contents: ConfigContents, check_files: bool, is_last_good: bool) -> ConfigVersion:
        """Raises ConfigError."""
        return self._load_under(self._layer_for(contents), contents, check_files, is_last_good)

    def load_around_conflict(
        self, contents: ConfigContents, error: UserError, is_last_good: bool
    ) -> Optional[ConfigVersion]:
        """Returns a version without the saved figures that made `load` fail, or None if they are not the cause."""
        if not is_conflict_with_layer(error):
            return None
        return self._load_without_suspects(self._layer_for(contents), contents, error, is_last_good)

    def without_faulty_figures(self, version: ConfigVersion, error: UserError) -> Optional[ConfigVersion]:
        """Returns a version without the saved figures that a model's error names, or None if it names none."""
        in_use = version.config.saved_figures
        layer = self._keeper.refresh().only(lambda figure: figure.key in in_use.get(figure.camera, ()))
        if not layer.named_in(str(error)):
            return None
        return self._load_without_suspects(layer, version.contents, error, version.is_last_good)

    def _layer_for(self, contents: ConfigContents) -> FigureLayer:
        return self._keeper.layer if self._keeper.is_open else find_page_layer(self._file, self._overrides, contents)

    def _load_without_suspects(
        self, layer: FigureLayer, contents: ConfigContents, error: UserError, is_last_good: bool
    ) -> Optional[ConfigVersion]:
        """Leaves out more and more saved figures until the files load. Returns None if that is no help."""
        for smaller in without_suspects(layer, error):
            with suppress(ConfigError):
                version = self._load_under(smaller, contents, self._check_files, is_last_good)
                log.error("%s", smaller.problem)
                return version._replace(figures_problem=smaller.problem)
        return None

    def _load_under(
        self, layer: FigureLayer, contents: ConfigContents, check_files: bool, is_last_good: bool
    ) -> ConfigVersion:
        config = load(
            self._file,
            self._overrides,
            check_files=check_files,
            need_camera=True,
            contents=contents,
            last_good=is_last_good,
            check_classifier_files=False,
            page_layer=layer,
        )
        return ConfigVersion(config, contents, is_last_good=is_last_good)
