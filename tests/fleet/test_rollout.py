"""The life of a fleet of two, in order: each test starts where the last one ended."""

import hashlib
import os
import shlex
import signal
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from tests.fleet.sites import AWKWARD, Site, recap
from tests.fleet.units import Unit, make_key
from tests.vm.guest import another_release, until

pytestmark = pytest.mark.skipif("EDGE_TEST_FLEET_ROOT" not in os.environ, reason="needs containers; .ci/fleet runs it")

SHARE = Path(os.environ.get("EDGE_TEST_FLEET_SHARE", ""))
SHARED = """# {{ not_a_variable }}
cameras:
  front: {source: "${CAMERA}", loop: true, max_fps: 1}
model: {source: /var/cache/edge/models/spots.onnx, backend: tensorrt, labels: [blue, green, red]}
health: {ignore: [time, throughput]}
"""
SECRET = "it's a {{ secret }} `id` é.txt"
OVERRIDE = "config/gate-2/edge.yaml.d/50-unit.yaml"


@pytest.fixture(scope="module")
def units(tmp_path_factory):
    make_key(SHARE)
    root, folder = Path(os.environ["EDGE_TEST_FLEET_ROOT"]), tmp_path_factory.mktemp("units")
    with ExitStack() as stack:
        both = [stack.enter_context(closing(Unit(root, SHARE, folder / name))) for name in "12"]
        for unit in both:
            unit.await_boot()
        yield both


@pytest.fixture(scope="module")
def site(units, tmp_path_factory):
    hosts = {"gate-1": units[0].variables, "gate-2": units[1].variables}
    site = Site(tmp_path_factory.mktemp("site") / "Jo's site é", hosts)
    site.variables.update(edge_bundle=str(SHARE / "the bundle"), edge_health_seconds=20)
    site.put("config/all/edge.yaml", SHARED)
    site.put("config/all/environment", "CAMERA=/srv/camera.avi\n")
    site.put(OVERRIDE, "cameras: {front: {rotate: 180}}\n")
    site.put(f"config/gate-2/{SECRET}", AWKWARD)
    site.encrypt(f"config/gate-2/{SECRET}")
    return site


def builds(unit):
    return unit.run("journalctl --unit edge.service --output cat").count("needs an engine")


def test_install_leaves_a_unit_detecting_under_its_inventory_name(site, units):
    first = units[0]
    assert first.run("cat /proc/1/comm") == "systemd"
    assert first.run("python3 -V").startswith("Python 3.6.")
    first.run("mkdir /etc/edge; echo '# by hand' >/etc/edge/edge.yaml; echo mine >/etc/edge/notes")
    assert recap(site.play("--limit", "gate-1")) == {"gate-1": "changed"}
    assert (first.healthy_status()["device"], builds(first)) == ("gate-1", 1)
    assert first.run("cd /etc/edge; cat edge.yaml.orig notes edge.yaml") == f"# by hand\nmine\n{SHARED}".strip()
    assert first.run("cd /etc/edge; stat -c '%U:%G %a' edge.yaml environment") == "root:edge 640\nroot:edge 600"


def test_another_unit_gets_the_first_ones_engine_and_its_own_files(site, units):
    first, second = units
    site.variables["edge_engine"] = "engines/the nano's.engine"
    site.play("-e", "edge_unit=gate-1", playbook="export-engine.yml")
    printed = site.play("--diff", "-e", "edge_batches=2")
    assert recap(printed) == {"gate-1": "changed", "gate-2": "changed"} and "7 * 7" not in printed
    assert (second.healthy_status()["device"], builds(second)) == ("gate-2", 0)
    assert second.run(f"cat /etc/edge/{shlex.quote(SECRET)}") == AWKWARD
    assert "rotate: 180" in second.run("edge config show") and "rotate: 0" in first.run("edge config show")


def test_a_second_run_changes_nothing(site, units):
    before = [(unit.pid(), unit.installed()) for unit in units]
    assert recap(site.play()) == {"gate-1": "ok", "gate-2": "ok"}
    assert [(unit.pid(), unit.installed()) for unit in units] == before


def fails_and_goes_back(site, units, *arguments):
    """The first unit ends as it began and detects, and the second is not visited."""
    first, second = units
    before = first.installed(), second.installed(), second.pid()
    printed = site.play(*arguments, succeeds=False)
    assert recap(printed) == {"gate-1": "failed"} and "stays in service" in printed
    assert (first.installed(), second.installed(), second.pid()) == before
    assert first.healthy_status()["version"] != "99"
    return printed


def test_an_upgrade_that_runs_but_sees_nothing_is_rolled_back_and_stops_the_rollout(site, units, tmp_path):
    changes = {
        "edge/__init__.py": lambda code: code + b"__version__ = '99'\n",
        "edge/capture/child.py": lambda code: b"raise SystemExit(1)\n" + code,
    }
    bundle = another_release(tmp_path / "bundle", changes, SHARE / "the bundle")
    model, sums = bundle / "models/spots.onnx", bundle / "SHA256SUMS"
    versions = model.read_bytes(), model.read_bytes() + b"\x32\x03new"  # the same network, with a description
    model.write_bytes(versions[1])
    sums.write_text(sums.read_text().replace(*(hashlib.sha256(version).hexdigest() for version in versions)))
    along = site.put("config/all/edge.yaml.d/10-new.yaml", "detection: {min_score: 0.4}\n")
    printed = fails_and_goes_back(site, units, "-e", f"edge_bundle={bundle}")
    along.unlink()
    assert "camera.front" in printed and "edge is not healthy" in printed


def test_an_invalid_configuration_never_reaches_the_service(site, units):
    pid = units[0].pid()
    site.put("config/all/edge.yaml", SHARED + "detection: {min_scor: 0.4}\n")
    assert "did you mean min_score" in fails_and_goes_back(site, units)
    assert units[0].pid() == pid


def test_a_valid_configuration_that_does_not_work_is_rolled_back(site, units):
    site.put("config/all/edge.yaml", SHARED.replace('"${CAMERA}", loop: true', "/dev/video7"))
    assert "critical camera.front: /dev/video7" in fails_and_goes_back(site, units)


def test_a_unit_goes_back_by_itself_when_the_controller_is_gone(site, units):
    first, before = units[0], units[0].installed()
    with site.start() as playbook:
        try:
            until(lambda: "/dev/video7" in first.run("cat /etc/edge/edge.yaml || true"))
        finally:
            os.killpg(playbook.pid, signal.SIGKILL)
    first.hang_up_on_ansible()
    until(lambda: not first.run("pgrep --full 'scripts/instal[l]' || true"))
    assert first.installed() == before and first.healthy_status()


def test_the_site_as_it_was_needs_no_change_but_an_edit_on_a_unit_shows(site, units):
    site.put("config/all/edge.yaml", SHARED)
    units[1].run("echo '# by hand' >>/etc/edge/edge.yaml")
    before = units[1].installed()
    printed = site.play("--check")
    assert recap(printed) == {"gate-1": "ok", "gate-2": "changed"} and '"/etc/edge/edge.yaml"' in printed
    assert units[1].installed() == before


def test_a_good_upgrade_reaches_all_and_a_board_that_the_engine_does_not_suit_builds_its_own(site, units, tmp_path):
    changes = {"edge/__init__.py": lambda code: code + b"__version__ = '99'\n"}
    site.variables["edge_bundle"] = str(another_release(tmp_path / "bundle", changes, SHARE / "the bundle"))
    (site.folder / "config/gate-2" / SECRET).unlink()
    site.put(OVERRIDE, "model: {precision: fp32}\n")
    printed = site.play()
    assert recap(printed) == {"gate-1": "changed", "gate-2": "changed"} and "its precision is fp16" in printed
    assert [unit.healthy_status()["version"] for unit in units] == ["99", "99"]
    assert builds(units[1]) == 1
    assert (
        units[1].run("ls /etc/edge; cat /etc/edge/edge.yaml")
        == f"edge.yaml\nedge.yaml.d\nenvironment\n{SHARED}".strip()
    )
    assert [unit.run("ls -d /opt/edge/release-* | wc -l") for unit in units] == ["1", "1"]
