"""Every option. docs/options.md and the JSON Schema are generated from these declarations."""

import copy
import re
from ipaddress import ip_address
from pathlib import Path
from typing import Any, Dict, Mapping, Optional, Tuple, Union

from edge.config.lists import ListOf
from edge.config.locations import Folder, Listen
from edge.config.options.alerts import AlertConfig, NamedAlerts
from edge.config.options.cameras import CameraConfig
from edge.config.options.classifiers import ClassifierConfig
from edge.config.options.detection import DetectionConfig
from edge.config.options.model import ModelConfig
from edge.config.options.outputs import OutputsConfig
from edge.config.options.plugins import PluginConfig
from edge.config.parsing import ParseContext, all_known
from edge.config.scalars import Choice, Flag, Name, Number, Scalar, Secret, Text
from edge.config.sections import Conflicts, NamedSections, Section, option, section
from edge.config.tree import Node
from edge.core.errors import UserError, suggest
from edge.core.limits import CAMERAS, CLASSIFIERS, EDIT_TOKEN_CHARACTERS, NAME_CHARACTERS, PLUGINS
from edge.util.quoting import quoted


class DeviceConfig(Section):
    name: str = option(
        Name(), None, "The name of this unit. Default: made from the board's serial number, or else the host name."
    )


class PathsConfig(Section):
    state: Path = option(
        Folder(), None, "The folder for events and other outputs. Default: /var/lib/edge, or ~/.local/state/edge."
    )
    cache: Path = option(
        Folder(), None, "The folder for models and engines. Default: /var/cache/edge, or ~/.cache/edge."
    )
    runtime: Path = option(
        Folder(), None, "The folder for the daemon's status. Default: /run/edge, or $XDG_RUNTIME_DIR/edge."
    )


class ThermalConfig(Section):
    slow_at: float = option(
        Number(30, 110, unit="°?C"),
        80.0,
        "Detection slows down to hold the hotter of CPU and GPU at this many degrees C.",
    )
    pause_at: float = option(Number(30, 110, unit="°?C"), 92.0, "Detection pauses at this many degrees C.")

    def conflicts(self) -> Conflicts:
        if all_known(self.slow_at, self.pause_at) and self.slow_at >= self.pause_at:
            yield "slow_at", f"{self.slow_at:g} is not below pause_at ({self.pause_at:g}); lower it, or raise that"


class BoardConfig(Section):
    clocks: str = option(
        Choice("max", "keep"), "max", "max pins the clocks at their highest rates, and keep leaves them alone."
    )
    power_mode: str = option(
        Text(r"\w+", "mode name"),
        "keep",
        "The name of an nvpmodel mode, such as MAXN or 5W. keep leaves the mode alone.",
    )
    brownout_fallback: bool = option(Flag(), True, "Switch to a low-power mode after repeated power losses.")
    fan: Union[str, int] = option(
        Number(0, 100, whole=True, words=("keep", "max"), unit="%"),
        "keep",
        "The fan's speed: max, or a percentage. keep leaves the fan alone.",
    )
    thermal: ThermalConfig = section(ThermalConfig, "Temperature limits.")
    root: Path = option(
        Folder(), Path("/"), "Where sys/, proc/, etc/ and usr/ are found. Change it only for containers and tests."
    )


def is_loopback(host: str) -> bool:
    """Tells whether a host is this machine, by its spelling alone: no name is looked up."""
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class HttpConfig(Section):
    listen: Optional[str] = option(
        Listen(),
        "127.0.0.1:8480",
        "The address to listen on. Any address but loopback needs a token. null turns the server off.",
        null_is_off=True,
    )
    token: Optional[str] = option(Secret(), None, "If this is set, every route but /healthz asks for it.")
    edit_token: Optional[str] = option(
        Secret(), None, "Whoever has it can also save figures and switch alerts on the page. Without it, nobody can."
    )

    def address(self) -> Tuple[str, int]:
        """Returns the host and port to listen on. The server must be turned on."""
        assert self.listen is not None
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]"), int(port)

    def conflicts(self) -> Conflicts:
        if not all_known(self.listen, self.token, self.edit_token):
            return
        token = (self.token or "").strip()
        edit_token = (self.edit_token or "").strip()
        for key, text in ("token", token), ("edit_token", edit_token):
            if re.search(r"[\x00-\x1f\x7f]", text):
                yield key, "no client can send a line break or control character; write it on one line"
        if len(edit_token) > EDIT_TOKEN_CHARACTERS:
            yield "edit_token", f"it has more than {EDIT_TOKEN_CHARACTERS:,} characters, which is the limit; shorten it"
        if edit_token and edit_token == token:
            yield "edit_token", "it is the same as http.token, so every viewer could edit; make a second token"
        if self.listen and not token and not is_loopback(self.address()[0]):
            yield "listen", "this address is open to the network; set http.token, or listen on 127.0.0.1"


CAMERA_CHECKS = ("camera", "picture", "counting")  # the health checks that are named <check>.<camera>


class CheckName(Scalar):
    """The name of a health check."""

    # Any name may follow these, since a fleet's units differ in their cameras, classifiers, addresses and plug-ins.
    _GROUPS = (*CAMERA_CHECKS, "classifiers", "outputs.notify", "outputs.plugins")
    _NAMES = (
        *CAMERA_CHECKS,
        "engine",
        "classifiers",
        "throughput",
        "heat",
        "clocks",
        "power",
        "memory",
        "disk",
        "http",
        "switches",
        "configuration",
        "time",
        "restarts",
        "outputs",
        *(f"outputs.{name}" for name in OutputsConfig.declarations()),
        "outputs.alert_memory",
        "outputs.annotate",
        "outputs.pictures",
        "outputs.plugins",
    )

    def parse(self, text: str) -> str:
        name = text.lower()
        if name not in self._NAMES and name.rpartition(".")[0] not in self._GROUPS:
            raise UserError(f"there is no check {quoted(text)}; {suggest(name, self._NAMES)}")
        return name


class HealthConfig(Section):
    ignore: Tuple[str, ...] = option(
        ListOf(CheckName(), "list of check names", bare=True),
        (),
        "Checks that are still shown, but never change the overall status.",
    )


class NamedClassifiers(NamedSections):
    """The classifiers. Their files must be there only if the pass asks for that."""

    def __init__(self) -> None:
        super().__init__(ClassifierConfig, CLASSIFIERS, max_name_length=NAME_CHARACTERS)

    def read(self, node: Node, key: str, context: ParseContext) -> Dict[str, Any]:
        own_context = copy.copy(context)  # it shares the lists of findings
        own_context.check_files = context.check_files and context.check_classifier_files
        return super().read(node, key, own_context)


class Config(Section):
    device: DeviceConfig = section(DeviceConfig, "This unit.")
    paths: PathsConfig = section(
        PathsConfig,
        "Folders. Of the two defaults of each, the first applies when the configuration is /etc/edge/edge.yaml, "
        "and the second, the user's XDG folder, otherwise.",
    )
    cameras: Dict[str, CameraConfig] = option(NamedSections(CameraConfig, CAMERAS), {}, "The cameras, by name.")
    model: ModelConfig = section(ModelConfig, "The model, and how it runs.")
    detection: DetectionConfig = section(DetectionConfig, "Which boxes are reported.")
    classifiers: Dict[str, ClassifierConfig] = option(
        NamedClassifiers(), {}, "Second models that look at each tracked object, by name."
    )
    alerts: Dict[str, AlertConfig] = option(NamedAlerts(), {}, "What to be told of, by name.")
    board: BoardConfig = section(
        BoardConfig, "The Jetson itself. A change here takes a restart, except under `thermal`."
    )
    outputs: OutputsConfig = section(OutputsConfig, "Each output is off until one of its options is given.")
    plugins: Dict[str, PluginConfig] = option(
        NamedSections(PluginConfig, PLUGINS, max_name_length=NAME_CHARACTERS),
        {},
        "Python files that get events and frames, by name.",
    )
    http: HttpConfig = section(HttpConfig, "The page, status and metrics over HTTP.")
    health: HealthConfig = section(HealthConfig, "Health checks.")

    # Not an option: by camera, the keys of the figures that the page has saved or removed, such as "lines.door".
    saved_figures: Mapping[str, Tuple[str, ...]] = {}

    def with_model(self, **options: Any) -> "Config":
        """Returns a copy in which these options of `model` are replaced."""
        return self.replace(model=self.model.replace(**options))
