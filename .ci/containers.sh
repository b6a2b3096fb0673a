# shellcheck shell=bash
# Sourced by .ci/fleet and .ci/upgrade. Leaves the guest's system in $root_folder, and in $share what tests/fleet/boot
# needs to make a container of it look like a board.
scratch=$(mktemp -d)
root_folder=$scratch/root
trap '! mountpoint -q "$root_folder" || umount "$root_folder"; rm -rf --one-file-system "$scratch"' EXIT
source .ci/guest.sh
apt-get install -y -qq -o DPkg::Lock::Timeout=300 --no-install-recommends \
    g++ openssh-client python3-venv socat systemd-container >/dev/null
mkdir "$root_folder"
mount -o loop,ro "$guest/disk" "$root_folder"

# The containers get the fake TensorRT of the GPU tests. They have no compiler, so its kernels are compiled here.
cp -r tests/fakes/site tests/fleet/boot "$share"
"$guest/python/bin/python" -B -c 'from edge.inference.gpu.cubin import kernel_source; print(kernel_source())' >"$scratch/kernels.cu"
tests/fakes/bin/nvcc "$share/kernels" "$scratch/kernels.cu"
"$guest/python/bin/python" -B -c '
import cv2, sys
from tests.tiny_models import spot_picture
video = cv2.VideoWriter(sys.argv[1], cv2.VideoWriter_fourcc(*"MJPG"), 5, (128, 128))
for _ in range(25):
    video.write(spot_picture(top_left="red"))
video.release()' "$share/camera.avi"
