"""Runs the checks that apply to an installation, in the order in which their faults are best fixed."""

from pathlib import Path
from typing import Dict, Iterator, List, Optional, Sequence

from edge.config.camera_source import CSI
from edge.health.check import CRITICAL, OK, UNKNOWN, Check
from edge.tools.doctor import camera_checks, gpu_checks, library_checks, system_checks
from edge.tools.doctor.imports import ImportResult, import_libraries
from edge.tools.doctor.installation import Installation, read_installation
from edge.tools.doctor.secret_masker import SecretMasker
from edge.tools.doctor.systemd_unit import BOARD_SERVICE, SERVICE, SystemdUnit, find_unit


def run_checks(file: Optional[Path], settings: Sequence[str], kernels: bool = False) -> List[Check]:
    """Returns the result of every check, with secrets masked. `settings` are the texts of the --set flags.

    If `file` is the service's configuration, this process becomes the service's user for good.
    """
    unit = find_unit()
    masker = SecretMasker(file, settings, unit)
    return [_masked(check, masker) for check in _all_checks(file, settings, unit, kernels)]


def _masked(check: Check, masker: SecretMasker) -> Check:
    remedy = None if check.remedy is None else masker.mask(check.remedy)
    return check._replace(message=masker.mask(check.message), remedy=remedy)


def _all_checks(
    file: Optional[Path], settings: Sequence[str], unit: Optional[SystemdUnit], kernels: bool
) -> Iterator[Check]:
    service = unit if unit and unit.runs(file) else None  # only if it runs the configuration that is being checked
    can_judge_access = True
    if service:
        yield from _check_units(service)
        account = system_checks.switch_to_service_account(service)
        can_judge_access = account.status == OK  # the service's folders are rightly closed to other users
        yield account

    installation, configuration_check = read_installation(file, settings, unit)
    config = installation.config
    yield configuration_check
    yield system_checks.check_locale()
    if installation.config_is_valid and can_judge_access:
        yield system_checks.check_folder("state", config.paths.state)
        yield system_checks.check_folder("cache", config.paths.cache)
        yield system_checks.check_model(config)
        yield from system_checks.check_classifiers(config)

    imports = import_libraries()
    working = {name for name, result in imports.items() if not result.error}
    library_results = list(library_checks.check_libraries(imports, installation))
    yield from library_results
    if not any(check.name == "numpy" and check.status == CRITICAL for check in library_results):  # readers need it
        yield from camera_checks.check_readers(installation)
    if service:
        yield from library_checks.check_systemd_python(imports["systemd-python"])
        yield from system_checks.check_sandbox(service, installation)
    if installation.is_jetson:
        yield from _check_jetson(installation, imports)
    if config.model.backend != "cpu":
        yield from _check_gpu(installation, has_libraries=working >= {"tensorrt", "pycuda"}, kernels=kernels)
    for name, camera in config.cameras.items():
        yield camera_checks.check_camera(name, camera, installation, libraries_work="opencv" in working)


def _check_units(service: SystemdUnit) -> Iterator[Check]:
    yield system_checks.check_unit(SERVICE, service)
    board_service = find_unit(BOARD_SERVICE)
    if board_service:
        yield system_checks.check_unit(BOARD_SERVICE, board_service)


def _check_jetson(installation: Installation, imports: Dict[str, ImportResult]) -> Iterator[Check]:
    yield from library_checks.check_pip(imports["pip"])
    yield library_checks.check_jtop(imports["jtop"], installation.root)
    if installation.config_is_valid:
        yield from system_checks.check_board_tools(installation.config)
    yield from system_checks.check_display(installation.root)
    yield gpu_checks.check_devices(installation.root)
    if CSI in installation.source_kinds:
        yield camera_checks.check_argus(installation)


def _check_gpu(installation: Installation, has_libraries: bool, kernels: bool) -> Iterator[Check]:
    gpu_opens = False
    if has_libraries:
        gpu_check = gpu_checks.check_gpu(installation)
        gpu_opens = gpu_check.status == OK
        yield gpu_check
    if installation.needs_gpu or gpu_opens:
        yield gpu_checks.check_compiler()
    if kernels and gpu_opens:
        yield from gpu_checks.check_kernels(installation)
    elif kernels:
        yield Check("kernels", UNKNOWN, "not run, as the GPU was not opened")
