"""Checks of the daemon's own work. Each is a function of its status, and does no I/O."""

from typing import Iterator, List

from edge.core.status import CameraStatus, Status
from edge.health.check import CRITICAL, DEGRADED, OK, UNKNOWN, Check
from edge.inference.phantoms import PHANTOMS_CAUSE, PHANTOMS_REMEDY

STUCK_AFTER = 10.0  # seconds that detection has been held up, or that one write has taken
WAIT_FOR_A_BUILD = "wait; on a Nano, a build takes up to 30 minutes"
_NOTICEABLE_MS = 10.0  # a smaller rise in the time of inference is no fault, however fast it was


def _is_working(camera: CameraStatus) -> bool:
    return camera["state"] == "streaming" and not camera["fault"]


def watched_cameras(status: Status) -> List[str]:
    """Returns the cameras in which an object would be seen now.

    The frame rate plays no part, since the motion gate lets few frames of a still scene through.
    """
    engine = status["engine"]
    is_running = engine["runs_on"] is not None and engine["busy_seconds"] <= STUCK_AFTER
    if not is_running or engine["sees_phantoms"] or status["thermal"]["duty"] == 0:
        return []
    return [name for name, camera in status["cameras"].items() if _is_working(camera) and not camera["covered"]]


def _camera_check(name: str, camera: CameraStatus, any_camera_works: bool) -> Check:
    state = camera["state"]
    fault = camera["fault"]
    if fault:
        severity = DEGRADED if any_camera_works else CRITICAL
        message = f"{camera['source']}: {fault['cause']}"
        if fault["detail"]:
            message += f" ({fault['detail']})"
        return Check(name, severity, message, fault["remedy"])
    if state == "waiting":
        return Check(name, UNKNOWN, "it starts when the model is ready")
    if state == "opening":
        return Check(name, DEGRADED, f"waiting for the first frame of {camera['source']}", "give it a few seconds")
    if state == "ended" and any_camera_works:
        return Check(name, OK, "its recording has ended")
    if state == "ended":
        return Check(name, DEGRADED, "its recording has ended", "set `loop: true`, or give it another source")
    return Check(name, OK, f"{camera['capture_fps']:.1f} fps")


def camera_checks(status: Status) -> Iterator[Check]:
    cameras = status["cameras"]
    any_camera_works = any(_is_working(camera) for camera in cameras.values())
    for name, camera in cameras.items():
        yield _camera_check(f"camera.{name}", camera, any_camera_works)
        if camera["covered"]:
            remedy = "clean or uncover the lens, or light the scene; if it really looks so, set covered_after: null"
            yield Check(f"picture.{name}", DEGRADED, "the picture is featureless: covered, or in the dark", remedy)


def _remedy_for_slowness(status: Status, camera: CameraStatus, min_fps: float) -> str:
    if camera["max_fps"] and camera["max_fps"] < min_fps:
        return f"raise its max_fps to {min_fps:g} or more"
    if camera["capture_fps"] < min_fps and not camera["dropped_fps"]:
        return "raise the camera's own frame rate, or check its connection"
    if status["thermal"]["duty"] < 1:
        return "cool the board, which is slowed for heat"
    return "choose a smaller model or model.input_size, or use fewer cameras"


def counting_checks(status: Status, min_fps: float) -> Iterator[Check]:
    """Yields a check for each camera that has lines, and too few detected frames a second to count by them."""
    for name, camera in status["cameras"].items():
        if camera["too_slow"] and camera["state"] == "streaming":
            message = f"under {min_fps:g} frames a second are detected, so lines miss crossings"
            yield Check(f"counting.{name}", DEGRADED, message, _remedy_for_slowness(status, camera, min_fps))


def engine_check(status: Status) -> Check:
    engine = status["engine"]
    running = engine["runs_on"] is not None
    if engine["busy_seconds"] > STUCK_AFTER:
        message = f"detection is stuck: it has given no result for {engine['busy_seconds']:.0f} s"
        return Check("engine", CRITICAL, message, "the watchdog restarts edge; if this returns, see `dmesg`")
    if engine["problem"]:
        remedy = "do as this says; it is tried again"
        if running:
            return Check("engine", DEGRADED, f"{engine['problem']} (the model before goes on)", remedy)
        return Check("engine", CRITICAL, engine["problem"], remedy)
    if not running:
        message = f"nothing is detected yet: {engine['progress'] or 'starting'}"
        return Check("engine", DEGRADED, message, WAIT_FOR_A_BUILD)
    if engine["sees_phantoms"]:
        return Check("engine", DEGRADED, PHANTOMS_CAUSE, PHANTOMS_REMEDY)
    if engine["impossible_output"]:
        remedy = "check model.family and model.preprocess, or set model.precision: fp32"
        message = "the model gives NaN or scores outside 0 to 1, so boxes may be missing"
        return Check("engine", DEGRADED, message, remedy)
    facts = [f"runs on {engine['runs_on']}", *engine["notes"]]
    if engine["progress"]:
        facts.append(f"meanwhile {engine['progress']}")
    return Check("engine", OK, "; ".join(facts))


def throughput_check(status: Status) -> Check:
    """Fails when inference has become much slower than it was in this run, and frames are dropped for it."""
    cameras = status["cameras"].values()
    median_ms = status["stages"]["inference"].get("p50")
    best_ms = status["engine"]["best_ms"]
    if status["thermal"]["duty"] == 0:
        return Check("throughput", CRITICAL, "detection is paused for heat", "cool the board")
    if median_ms is None or not any(camera["state"] == "streaming" for camera in cameras):
        return Check("throughput", UNKNOWN, "no frames are being detected")

    # With two execution contexts, two frames at once may each take twice as long without any fault.
    allowed_factor = 2.5 if status["engine"].get("contexts") == 2 else 2
    is_dropping = any(camera["dropped_fps"] for camera in cameras)
    if best_ms and median_ms > max(allowed_factor * best_ms, best_ms + _NOTICEABLE_MS) and is_dropping:
        message = f"a frame takes {median_ms:.0f} ms, where it took {best_ms:.0f} ms"
        return Check("throughput", DEGRADED, message, "see `heat`, `clocks` and `power`, and what else uses the GPU")
    return Check("throughput", OK, f"{status['detect_fps']:.1f} fps, {median_ms:.1f} ms a frame")


def output_checks(status: Status) -> Iterator[Check]:
    """Yields a check for each output. It is never critical, since detection goes on."""
    for name, output in status["outputs"].items():
        counts = f"{output['waiting']} waiting, {output['lost']} lost"
        if output.get("frames_lost"):
            counts += f", {output['frames_lost']} frame records lost"
        if output.get("too_old"):
            counts += f", {output['too_old']} older than max_age"
        if output["busy_seconds"] > STUCK_AFTER:
            message = f"one write has been waiting for {output['busy_seconds']:.0f} s ({counts})"
            yield Check(f"outputs.{name}", DEGRADED, message, "check the disk, or the program that takes the records")
        elif output["problem"]:
            message = f"{output['problem']} ({counts})"
            yield Check(f"outputs.{name}", DEGRADED, message, output["remedy"], output.get("traceback"))
        else:
            yield Check(f"outputs.{name}", OK, counts)


def http_checks(status: Status) -> Iterator[Check]:
    """Yields a check if the server is turned on. It is never critical, since detection goes on."""
    http = status["http"]
    if http is None:
        return
    if http["problem"]:
        yield Check("http", DEGRADED, http["problem"], http["remedy"])
    elif http["url"]:
        yield Check("http", OK, http["url"])
    else:
        yield Check("http", UNKNOWN, "starting")


def switch_checks(status: Status) -> Iterator[Check]:
    """Yields a check if there are alerts."""
    if not status["alerts"]:
        return
    switches = status["switches"]
    if switches["problem"]:
        yield Check("switches", DEGRADED, switches["problem"], switches["remedy"])
        return
    off = [name for name, alert in status["alerts"].items() if not alert["on"]]
    yield Check("switches", OK, f"switched off: {', '.join(off)}" if off else "every alert is on")


def configuration_check(status: Status) -> Check:
    configuration = status["configuration"]
    if configuration["figures_problem"] and not configuration["problem"]:
        remedy = "do as this says; the daemon notices that without a restart"
        return Check("configuration", DEGRADED, configuration["figures_problem"], remedy)
    if configuration["problem"]:
        message = f"the last good one is in use, because of this: {configuration['problem']}"
        if configuration["figures_problem"]:
            message += f". Also, {configuration['figures_problem']}"
        remedy = "correct this and save the configuration again; `edge config check` tests it, but opens no model"
        return Check("configuration", DEGRADED, message, remedy)
    if configuration["needs_restart"]:
        message = f"the change of {' and '.join(configuration['needs_restart'])} is not in effect"
        return Check("configuration", DEGRADED, message, "`sudo systemctl restart edge`")
    return Check("configuration", OK, "it is in use")
