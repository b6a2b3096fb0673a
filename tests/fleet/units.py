"""A container with its own systemd and no network, which stands for a board. SSH reaches it through a Unix socket."""

import json
import os
import shlex
import subprocess
from pathlib import Path

from tests.vm.guest import until


def _systemds_hierarchies():
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    return [Path(path) for _, path, kind, options, *_ in mounts if kind == "cgroup2" or "name=systemd" in options]


def make_key(share):
    """Makes the SSH key that opens every unit of this share. Only its public half lies where the units can see it."""
    subprocess.check_call(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(share.parent / "key")])
    (share.parent / "key.pub").rename(share / "key.pub")


class Unit:
    def __init__(self, root, share, folder):
        folder.mkdir()
        options = {
            "ProxyCommand": f"socat - UNIX-CONNECT:{folder}/ssh",
            "IdentityFile": share.parent / "key",
            "IdentitiesOnly": "yes",
            "UserKnownHostsFile": folder / "known_hosts",
            "StrictHostKeyChecking": "accept-new",
            "BatchMode": "yes",
        }
        flags = ["-F/dev/null", *(f"-o{name}={value}" for name, value in options.items())]
        name = f"edge-fleet-{os.getpid()}-{folder.name}"
        self._ssh = ["ssh", *flags, f"jetson@{name}"]
        self._kept_open = folder / "master"
        self.variables = {
            "ansible_host": name,
            "ansible_user": "jetson",
            "ansible_control_path": str(self._kept_open),
            "ansible_ssh_common_args": " ".join(map(shlex.quote, flags)),
        }
        # A control group of its own, as the host may have no systemd to give it one.
        self._groups = [hierarchy / name for hierarchy in _systemds_hierarchies()]
        for group in self._groups:
            group.mkdir()
        self._container = subprocess.Popen(
            [
                *("systemd-nspawn", "--quiet", "--boot", "--register=no", "--keep-unit", "--console=passive"),
                *(f"--machine={name}", f"--directory={root}", "--volatile=overlay", "--private-network"),
                *("--link-journal=no", f"--bind-ro={share}:/mnt", f"--bind={folder}:/media"),
                *("systemd.run=/mnt/boot", "systemd.run_success_action=none", "systemd.wants=multi-user.target"),
            ],
            stdin=subprocess.DEVNULL,
            preexec_fn=lambda: [(group / "cgroup.procs").write_text("0") for group in self._groups],
        )

    def await_boot(self):
        quietly = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        until(lambda: subprocess.call([*self._ssh, "true"], **quietly) == 0, 120)

    def close(self):
        self._container.terminate()  # which shuts it down
        self._container.wait()
        subprocess.check_call(["find", *map(str, self._groups), "-type", "d", "-delete"])

    def run(self, script):
        """As root."""
        command = [*self._ssh, f"sudo bash -ec {shlex.quote(script)}"]
        return subprocess.check_output(command, stdin=subprocess.DEVNULL).decode().strip()

    def hang_up_on_ansible(self):
        subprocess.check_call([*self._ssh, "-S", str(self._kept_open), "-O", "exit"])

    def pid(self):
        return self.run("systemctl show --value --property MainPID edge.service")

    def installed(self):
        """The releases, and every file of the configuration and the models with its owner, mode and content."""
        return self.run(
            "readlink /opt/edge/current; ls -d /opt/edge/release-* /etc/edge* /var/cache/edge/models*; "
            "find /etc/edge /var/cache/edge/models -type f -printf '%u:%g %m ' -exec sha256sum {} ';' | sort"
        )

    def healthy_status(self):
        def look():
            self._status = json.loads(self.run("edge status --json || echo {}"))
            return self._status.get("health", {}).get("status") == "ok" and self._status["cameras"]["front"]["detected"]

        until(look)
        return self._status
