"""Reads and sets the alerts' switches from outside the daemon, for `edge alerts`."""

import array
import json
import logging
import os
import socket
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Dict, List, Optional, Sequence

from edge.config.alert_checks import check_alert_name
from edge.config.load import default_paths
from edge.config.options import Config
from edge.core.errors import EdgeError, UserError
from edge.health.status_file import is_running, read_status
from edge.service.command_socket import socket_address
from edge.service.switch_file import read_switched_off, switch_file
from edge.tools.daemon_status import current_status

log = logging.getLogger(__name__)

_ANSWER_WITHIN = 15.0  # seconds
_STATUS_WITHIN = 3.0  # seconds. The daemon writes it once a second
_LONGEST_ANSWER = 1 << 18  # bytes


def running_daemon(folders: Sequence[Path]) -> Optional[Path]:
    """Returns the first of the runtime folders that a daemon has."""
    return next((folder for folder in folders if is_running(folder)), None)


def live_switches(runtime: Path) -> Dict[str, bool]:
    """Returns whether each alert of the running daemon is on. Any user may ask."""
    alerts = current_status([runtime]).get("alerts", {})  # a daemon of an earlier release has no such section
    return {name: alert["on"] for name, alert in alerts.items()}


def stored_switches(config: Config) -> Dict[str, bool]:
    """Returns whether each alert will be on when a daemon starts. Raises UserError if this user may not look."""
    path = switch_file(config.paths.state)
    try:
        off = read_switched_off(path)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; try as root") from None
    except ValueError as error:
        log.warning("every alert is on, since %s cannot be read: %s", path, error)
        off = frozenset()
    return {name: name not in off for name in config.alerts}


def switch_alerts(folders: Sequence[Path], file: Optional[Path], name: Optional[str], on: bool) -> List[str]:
    """Has the daemon switch one alert, or all, and returns their names. `file` is its configuration file."""
    runtime = running_daemon(folders)
    if runtime is None:
        raise EdgeError(
            f"edge is not running (in {' or '.join(map(str, folders))}), so nothing was switched; "
            "start it (`sudo systemctl start edge`), or name its configuration with -c"
        )
    if _is_guessable(runtime):
        file = None
    answer = _ask(runtime, file, {"name": name, "on": on})
    if answer.get("refused"):
        raise UserError(answer["error"])
    _wait_for_new_status(runtime)
    if "error" in answer:
        raise EdgeError(answer["error"])
    return answer["alerts"]


def _is_guessable(runtime: Path) -> bool:
    """Tells whether this is the user's stand-in folder in /tmp, which another user could have made first.

    Whoever listens there must not get an open configuration file. The user's own daemon does not need one.
    """
    return runtime == default_paths(None).runtime and not os.path.isabs(os.environ.get("XDG_RUNTIME_DIR", ""))


def _ask(runtime: Path, file: Optional[Path], request: Dict[str, Any]) -> Dict[str, Any]:
    try:
        answer = _exchange(runtime, file, json.dumps(request).encode())
    except (FileNotFoundError, ConnectionRefusedError):
        check_alert_name(None, live_switches(runtime))  # a daemon listens only once it has alerts
        raise EdgeError("edge takes no commands; see why in `journalctl -u edge`, and restart it") from None
    except (socket.timeout, BlockingIOError, ConnectionError):
        answer = b""
    if not answer:
        raise EdgeError("edge did not answer, and may or may not switch; see `edge health` and `edge alerts list`")
    return json.loads(answer)


def _exchange(runtime: Path, file: Optional[Path], request: bytes) -> bytes:
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection, socket_address(runtime) as address:
        connection.settimeout(_ANSWER_WITHIN)
        connection.connect(address)
        _send(connection, request, file)
        return connection.recv(_LONGEST_ANSWER)


def _send(connection: socket.socket, request: bytes, file: Optional[Path]) -> None:
    """Sends a request, with a descriptor of the configuration file if this user can open it."""
    with ExitStack() as resources:
        proof = []
        with suppress(OSError):  # it is for the daemon to refuse
            if file and file.is_file():
                descriptor = resources.enter_context(file.open("rb")).fileno()
                proof.append((socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [descriptor]).tobytes()))
        connection.sendmsg([request], proof)


def _wait_for_new_status(runtime: Path) -> None:
    """Waits until the status shows the switch, so that the user's next command does too."""
    switched_at = time.monotonic()
    while time.monotonic() < switched_at + _STATUS_WITHIN:
        with suppress(OSError, ValueError):
            status = read_status(runtime)
            if status is None or status["monotonic"] > switched_at:
                return
        time.sleep(0.05)
