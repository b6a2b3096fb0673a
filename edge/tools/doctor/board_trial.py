"""`edge report --trial`: stops the service, tries what only a real board can show, and starts the service again."""

import logging
import subprocess
import time
from contextlib import ExitStack
from typing import Any, Callable, Dict, List

from edge.core.errors import EdgeError, UserError
from edge.core.status import BoardReading, HealthReport
from edge.health.check import CRITICAL, OK, UNKNOWN, Check
from edge.tools.doctor.feature_trials import REPORT_A_BUG, try_features
from edge.tools.doctor.installation import Installation
from edge.tools.doctor.systemd_unit import SERVICE

log = logging.getLogger(__name__)

_RESTART_TIMEOUT = 120.0  # seconds for the service to be healthy again
_HEALTH_POLL_INTERVAL = 2.0  # seconds


class BoardTrial:
    """Tries the board through edge's own commands, and then the features that the configuration may not use.

    `run_edge` runs a command, and returns its parsed JSON if --json is among the arguments, and otherwise its text.
    """

    def __init__(self, run_edge: Callable[..., Any], installation: Installation) -> None:
        self._installation = installation
        self._run_edge = run_edge
        self.archive_parts: Dict[str, Any] = {}  # the JSON of the commands that were run, by file name

    def run(self, service_is_up: bool) -> List[Check]:
        """Runs every step, even if an earlier one fails, and returns their results."""
        checks: List[Check] = []
        with ExitStack() as cleanup:
            if service_is_up:
                log.info("stopping the service for the trial")
                _systemctl("stop")
                cleanup.callback(_systemctl, "start")
            checks += self._run_doctor()
            checks.append(_run_step("sensors", self._read_sensors))
            checks.append(_run_step("clocks", lambda: self._pin_clocks(cleanup)))
            has_gpu = any(check.name == "gpu" and check.status == OK for check in checks)
            checks.append(_run_step("engine", lambda: self._build_engine(has_gpu)))
            checks.append(_run_step("benchmark", self._run_benchmark))
            checks += try_features(self._installation)
        if service_is_up:
            checks.append(_run_step("restart", self._wait_until_healthy))
        else:
            checks.append(Check("restart", UNKNOWN, "the service was not running, so it was not started"))
        return checks

    def _run_doctor(self) -> List[Check]:
        log.info("trying the cameras, the GPU and the kernels")
        try:
            report: HealthReport = self._run_edge("doctor", "--kernels", "--json")
        except (EdgeError, subprocess.TimeoutExpired) as error:
            return [_failure("doctor", error)]
        self.archive_parts["doctor.json"] = report
        return [Check(check["name"], check["status"], check["message"], check["remedy"]) for check in report["checks"]]

    def _read_board(self) -> BoardReading:
        return self._run_edge("board", "show", "--json")

    def _read_sensors(self) -> Check:
        board = self._read_board()
        if not board["model"]:
            return Check("sensors", UNKNOWN, "not a Jetson")
        readings = {
            "temperature": board["max_temperature"],
            "clocks": board["clocks"]["pinned"],
            "power mode": board["power"]["mode"],
        }
        missing = [name for name, value in readings.items() if value is None]
        if missing:
            return Check("sensors", CRITICAL, f"cannot read: {', '.join(missing)}", REPORT_A_BUG)
        return Check("sensors", OK, f"{board['model']}, at {board['max_temperature']:.0f} C")

    def _pin_clocks(self, cleanup: ExitStack) -> Check:
        """Pins the clocks until `cleanup` closes, so that the benchmark runs with them."""
        board = self._read_board()
        if not board["model"]:
            return Check("clocks", UNKNOWN, "not a Jetson")
        if board["control"]["low_power"]:
            return Check("clocks", UNKNOWN, "power is held low")
        cleanup.callback(self._restore_clocks)
        self._run_edge("board", "apply", "--set=board.clocks=max")
        if not self._read_board()["clocks"]["pinned"]:
            return Check("clocks", CRITICAL, "jetson_clocks ran, and the clocks are not pinned", REPORT_A_BUG)
        return Check("clocks", OK, "they can be pinned")

    def _restore_clocks(self) -> None:
        try:
            self._run_edge("board", "restore")
        except EdgeError as error:
            log.warning("the clocks were not given back: %s", error)

    def _build_engine(self, has_gpu: bool) -> Check:
        if not (has_gpu or self._installation.needs_gpu):
            return Check("engine", UNKNOWN, "not built, as the model runs on the CPU here")
        paths = self._run_edge("engine", "build").splitlines()
        engines = self._run_edge("engine", "list", "--json")
        self.archive_parts["engines.json"] = engines
        by_path = {engine["path"]: engine for engine in engines}
        parts = []
        for path in paths:  # the detector's, and then the classifiers'
            built = by_path[path]
            parts.append("{model} in {precision}, built in {build_seconds:.0f} s, {self_test}".format(**built))
            parts += built["notes"]
        return Check("engine", OK, "; ".join(parts))

    def _run_benchmark(self) -> Check:
        report = self._run_edge("bench", "--json", "--seconds=3")
        self.archive_parts["bench.json"] = report
        rate = "{fps:.1f} fps, {share_of_ceiling:.0%} of the engine's own".format(**report["daemon"])
        return Check("benchmark", OK, f"the whole daemon does {rate}")

    def _wait_until_healthy(self) -> Check:
        deadline = time.monotonic() + _RESTART_TIMEOUT
        while True:
            time.sleep(_HEALTH_POLL_INTERVAL)
            health: HealthReport = self._run_edge("health", "--json")
            if health["status"] == OK or time.monotonic() >= deadline:
                break
        faults = [check["message"] for check in health["checks"] if check["remedy"] and not check["ignored"]]
        if faults:
            return Check("restart", health["status"], "; ".join(faults), "see `edge health`")
        return Check("restart", health["status"], f"the service is {health['status']} again")


def _run_step(name: str, step: Callable[[], Check]) -> Check:
    log.info("trying the %s", name)
    try:
        return step()
    except (EdgeError, subprocess.TimeoutExpired) as error:
        return _failure(name, error)


def _failure(name: str, error: Exception) -> Check:
    last_lines = str(error).splitlines()[-3:]
    return Check(name, CRITICAL, " | ".join(last_lines), REPORT_A_BUG)


def _systemctl(verb: str) -> None:
    done = subprocess.run(["systemctl", "--no-ask-password", verb, SERVICE], stderr=subprocess.PIPE, encoding="utf-8")
    if done.returncode:
        raise UserError(f"cannot {verb} the service: {done.stderr.strip()}; run this with sudo")
