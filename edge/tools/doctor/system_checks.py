"""Checks the system around the daemon: its units and account, the locale, folders, board tools and model files."""

import os
import re
import sys
from pathlib import Path
from typing import Dict, Iterator, Optional

from edge.board.power_modes import PowerModes
from edge.config.camera_source import CSI
from edge.config.options import Config
from edge.core.errors import EdgeError
from edge.health.check import CRITICAL, DEGRADED, OK, UNKNOWN, Check
from edge.models.catalogue import catalogue
from edge.models.fetch import cached_path, fetch
from edge.tools.doctor.installation import Installation
from edge.tools.doctor.systemd_unit import BOARD_SERVICE, SERVICE, SystemdUnit

_UNIT_CHECK_NAMES = {SERVICE: "service", BOARD_SERVICE: "edge-board-service"}
_BOARD_TOOLS = {"clocks": "usr/bin/jetson_clocks", "power_mode": "usr/sbin/nvpmodel"}  # by the option that needs each


def check_unit(name: str, unit: SystemdUnit) -> Check:
    check_name = _UNIT_CHECK_NAMES[name]
    severity = CRITICAL if name == SERVICE else DEGRADED
    if unit["LoadState"] != "loaded":
        remedy = f"see `systemctl status {name}`, or run scripts/install again"
        return Check(check_name, severity, f"systemd cannot use {name}: {unit['LoadState']}", remedy)
    if unit["ActiveState"] == "failed" or unit["SubState"] == "auto-restart":
        remedy = f"`journalctl -e -u {name}` has the cause"
        return Check(check_name, severity, f"{name} failed ({unit['Result']})", remedy)
    if name == SERVICE and unit["UnitFileState"] == "disabled":
        return Check(check_name, DEGRADED, f"{name} does not start at boot", f"`sudo systemctl enable {name}`")
    return Check(check_name, OK, f"{name} is {unit['ActiveState']}")


def switch_to_service_account(unit: SystemdUnit) -> Check:
    """Gives this process the service's user and environment for good, and returns whether that worked as a check."""
    try:
        unit.impersonate()
    except KeyError as error:
        return Check("account", CRITICAL, f"the service's user or group is missing: {error}", "run scripts/install")
    except OSError:
        return Check("account", UNKNOWN, "checked as you; `sudo edge doctor` checks as the service")
    return Check("account", OK, f"checked as {unit['User'] or 'root'}, in the service's environment")


def check_sandbox(unit: SystemdUnit, installation: Installation) -> Iterator[Check]:
    """Looks for settings of the unit that cut the service off from its hardware.

    Doctor runs outside systemd's sandbox, so opening the GPU and the cameras here cannot show these faults.
    """
    hidden_by: Dict[str, str] = {}
    if installation.needs_gpu:
        hidden_by.update(PrivateDevices="the GPU", ProtectClock="the GPU")
    if CSI in installation.source_kinds:
        hidden_by.update(PrivateTmp="/tmp/argus_socket", DynamicUser="/tmp/argus_socket")
    for setting, hidden in hidden_by.items():
        if unit[setting] == "yes":
            remedy = f"set {setting}=no with `sudo systemctl edit edge`, then restart it"
            yield Check(f"sandbox.{setting}", CRITICAL, f"{setting}=yes hides {hidden} from the service", remedy)


def check_locale() -> Check:
    encoding = sys.getfilesystemencoding()
    if encoding == "utf-8":
        return Check("locale", OK, "UTF-8")
    remedy = "set LANG=C.UTF-8, and check that `locale -a` lists it"
    return Check("locale", DEGRADED, f"file names and output are {encoding}, so other letters fail", remedy)


def check_display(root: Path) -> Iterator[Check]:
    """Yields a fault if DISPLAY is set, and names no X server on this machine."""
    display = os.environ.get("DISPLAY", "")
    local_display = re.fullmatch(r"(?:unix)?:([0-9]+)(?:\.[0-9]+)?", display)
    has_server = local_display is not None and (root / f"tmp/.X11-unix/X{local_display.group(1)}").exists()
    if display and not has_server:
        message = f"DISPLAY={display} is forwarded or stale, so NVIDIA's libraries may get no EGL connection"
        yield Check("display", DEGRADED, message, "`unset DISPLAY`; edge needs no X server")


def check_folder(name: str, folder: Path) -> Check:
    """Checks that `paths.<name>` can be written or made. It is not made here, as root's would lock its user out."""
    nearest_existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if os.path.isdir(nearest_existing) and os.access(nearest_existing, os.W_OK | os.X_OK):
        return Check(f"folder.{name}", OK, str(folder))
    remedy = f"make it a folder of this user's (`sudo install -d -o USER {folder}`), or change paths.{name}"
    return Check(f"folder.{name}", CRITICAL, f"cannot write in {nearest_existing}", remedy)


def check_board_tools(config: Config) -> Iterator[Check]:
    """Yields a fault for each of NVIDIA's tools that is needed and missing, and for an unknown power mode."""
    board = config.board
    for option, tool in _BOARD_TOOLS.items():
        if getattr(board, option) != "keep" and not (board.root / tool).exists():
            remedy = f"`sudo apt install --reinstall nvidia-l4t-tools`, or set board.{option}: keep"
            yield Check(f"board.{option}", DEGRADED, f"{board.root / tool} is missing", remedy)
    if board.power_mode != "keep":
        try:
            PowerModes(board.root).named(board.power_mode)
        except EdgeError as error:
            cause_and_remedy = str(error).split("; ", 1)
            yield Check("board.modes", DEGRADED, *cause_and_remedy)


def check_model(config: Config) -> Check:
    return _check_model_file("model", config.model.source, config.model.sha256, config.paths.cache, CRITICAL)


def check_classifiers(config: Config) -> Iterator[Check]:
    """Yields a check of each classifier's file. None is critical, since detection goes on without it."""
    for name, options in config.classifiers.items():
        yield _check_model_file(f"classifiers.{name}", options.source, options.sha256, config.paths.cache, DEGRADED)


def _check_model_file(section: str, source: str, sha256: Optional[str], cache: Path, severity: str) -> Check:
    """Checks that a model's file is there and has the configured hash. It downloads nothing."""
    if "://" in source:
        return Check(section, UNKNOWN, "it has an address, from which it is fetched if it is not cached")
    if source in catalogue():
        if os.path.exists(cached_path(source, cache)):
            return Check(section, OK, f"{source} is cached")
        return Check(section, UNKNOWN, f"{source} is not cached: the first start needs the network")
    try:
        return Check(section, OK, str(fetch(source, sha256, cache).path))
    except EdgeError as error:
        cause, _, remedy = str(error).rpartition("; ")
        return Check(section, severity, cause, remedy.replace(" model.", f" {section}."))
