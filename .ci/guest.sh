# shellcheck shell=bash
# Sourced by .ci/vm and .ci/containers.sh, which give it a folder $scratch. Leaves a Debian system in $guest, which is kept
# between runs, and a bundle of this checkout for it in "$share/the bundle".
cache=${XDG_CACHE_HOME:-$HOME/.cache}/edge-ci
export LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive PIP_DISABLE_PIP_VERSION_CHECK=1
jetpack4=(numpy==1.19.4 opencv-python-headless==4.1.1.26)

step() { printf '== %s: %s (at %d s)\n' "${0##*/}" "$1" "$SECONDS"; }

# Debian, with a Python 3.6 that has JetPack 4's OpenCV and numpy as its system packages. The other libraries are
# among them only to save time: unpacking them under emulation takes a minute for each release.
# It has GStreamer but for one typelib, which the bundle must bring, and a current Python with PyAV in /opt/current.
build_guest() {
    local tree=$scratch/tree
    rm -rf "$cache"/vm-*
    micromamba create -q -y -p "$guest/python" -c conda-forge python=3.6
    # An initramfs with only the disk's drivers builds in seconds.
    mkdir -p "$scratch/seed/etc/initramfs-tools/conf.d" "$scratch/seed/usr/share/initramfs-tools/modules.d"
    printf '%s\n' MODULES=list COMPRESSLEVEL=1 >"$scratch/seed/etc/initramfs-tools/conf.d/guest"
    printf '%s\n' ext4 virtio_blk virtio_pci >"$scratch/seed/usr/share/initramfs-tools/modules.d/guest"
    unshare --mount mmdebstrap --quiet --variant=essential --dpkgopt=force-unsafe-io --setup-hook="sync-in $scratch/seed /" \
        --include=linux-image-amd64,initramfs-tools,systemd-sysv,udev,dbus,kmod,procps,passwd,mawk,v4l-utils,libglib2.0-0 \
        --include=apt,openssh-server,sudo,gir1.2-gstreamer-1.0,glib-networking \
        --include=gstreamer1.0-{plugins-{base,good,bad},libav} bookworm "$tree"
    # Under emulation, GStreamer would take minutes to list all its plugins.
    find "$tree"/usr/lib/*/gstreamer-1.0 -name '*.so' -regextype egrep \
        ! -regex '.*gst(app|avi|coreelements|jpeg|matroska|playback|soup|typefindfunctions|video[^/]*)\.so' -delete
    micromamba create -q -y -p "$tree/opt/current" -c conda-forge python=3.14
    "$tree/opt/current/bin/python" -m pip install -q av numpy PyYAML typing-extensions
    "$guest/python/bin/python" -m pip install -q --prefer-binary "${jetpack4[@]}" onnx==1.11.0 onnxruntime PyYAML click tqdm \
        requests python-dateutil
    cp -a "$guest/python" "$tree/opt/python"
    "$tree/opt/python/bin/python" -m pip install -q --no-warn-script-location --no-warn-conflicts numpy==1.13.3 pytest
    "$tree/opt/python/bin/python" -m compileall -qq -f -j0 "$tree/opt/python/lib/python3.6" || true  # some test files are Python 2
    echo 'share /mnt 9p trans=virtio,msize=1048576,cache=loose 0 0' >"$tree/etc/fstab"
    echo '127.0.0.1 localhost' >"$tree/etc/hosts"
    cp "$tree"/boot/vmlinuz-* "$guest/kernel"
    cp "$tree"/boot/initrd.img-* "$guest/initrd"
    mke2fs -q -t ext4 -d "$tree" "$guest/disk" 4G >/dev/null
    touch "$guest/done"
}
guest=$cache/vm-$(declare -f build_guest | sha256sum | cut -c1-12)

needs=(qemu-system-x86 mmdebstrap e2fsprogs gcc openssl pkg-config libsystemd-dev libglib2.0-0 libgirepository1.0-dev)
if [[ $(dpkg-query --show --showformat '${db:Status-Status}\n' "${needs[@]}" 2>&1 | sort -u) != installed ]]; then
    step "Packages"
    until apt-get update -qq; do ((SECONDS < 300)) && sleep 5 || exit; done  # another step may hold apt's lock
    apt-get install -y -qq -o DPkg::Lock::Timeout=300 --no-install-recommends "${needs[@]}" >/dev/null
fi

if [[ ! -f $guest/done ]]; then
    step "Guest"
    build_guest
fi

step "Bundle"
share=$scratch/share
mkdir -p "$share/tests"
"$guest/python/bin/python" -B -c '
import pathlib, sys
from tests import tiny_models
tiny_models.save(tiny_models.spot_model(), pathlib.Path(sys.argv[1]))' "$scratch/spots.onnx"
printf '%s\n' "${jetpack4[@]}" >"$scratch/jetpack4.txt"
PIP_CONSTRAINT=$scratch/jetpack4.txt PYTHON=$guest/python/bin/python scripts/bundle "$share/the bundle" "$scratch/spots.onnx"
# The guest has the other packages, and the tests copy the bundle many times.
find "$share/the bundle/debs" -name '*.deb' ! -name 'gir1.2-*' -delete
