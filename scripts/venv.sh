# shellcheck shell=bash
# Sourced by the other scripts: makes a venv with edge in $venv. PYTHON chooses the interpreter, and EDGE_VENV the folder.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${EDGE_VENV:-$root/.venv}
export LANG=${LANG:-C.UTF-8}
export PYGOBJECT_WITHOUT_PYCAIRO=1  # edge needs no cairo, so a build of PyGObject need not ask for it

is_jetson() { [[ $(uname -r) == *tegra* ]]; }

python=${PYTHON:-python3}
if is_jetson; then
    python=${PYTHON:-/usr/bin/python3}  # TensorRT and OpenCV are built for this one, and only it sees them
    PATH=$PATH:/usr/local/cuda/bin
fi

say() { echo "$*" >&2; }
fail() { say "$*" && exit 1; }

# Wheels that were built on one machine fit another if this is the same.
platform() { echo "$("$python" -V | cut -d. -f1,2) on $(uname -m)$(is_jetson && echo ', Jetson')"; }

# The opposite of setup.cfg's condition for PyAV.
reads_with_gstreamer() { is_jetson || "$python" -c 'import sys; sys.exit(sys.version_info >= (3, 10))'; }

# Debian's python3-gi serves only the system's Python, which is the one that a Jetson uses.
compiles_pygobject() { reads_with_gstreamer && ! is_jetson && [[ -n ${PYTHON:-} ]]; }

# Prints the Debian packages that this machine needs to read cameras, one on a line.
camera_packages() {
    reads_with_gstreamer || return 0
    if compiles_pygobject; then echo libgirepository-1.0-1; else echo python3-gi; fi
    printf '%s\n' gir1.2-{gstreamer,gst-plugins-base}-1.0 gstreamer1.0-{plugins-{base,good,bad},libav} glib-networking
    if is_jetson; then echo gstreamer1.0-plugins-ugly; fi  # its x264 encodes clips where the hardware cannot, as on an Orin Nano
}

service_extras() { if compiles_pygobject; then echo service,gstreamer; else echo service; fi; }

# Without isolation, because there PyCUDA would first compile a numpy so old that this fails.
venv_pip() {
    "$venv/bin/python" -m pip "$1" --quiet --disable-pip-version-check --prefer-binary --no-build-isolation "${@:2}"
}

# A venv with only the build tools, which are left in $tools. The arguments go to `python -m venv`.
empty_venv() {
    if [[ ! -x $venv/bin/pip ]]; then
        say "Making a venv in $venv"
        "$python" -m venv "$@" "$venv" ||
            fail "Cannot make a venv. On Debian, Ubuntu and JetPack: sudo apt install python3-venv"
    fi
    # Ubuntu 18.04's pip 9 knows no manylinux2014 wheels. The pinned releases are the last for Python 3.6.
    # setuptools 71 and later prefer an installed packaging to their own copy, and fail with Ubuntu 22.04's 21.3.
    case $("$venv/bin/python" -V) in
        'Python 3.6.'*) tools=(pip==21.3.1 setuptools==59.6.0 wheel==0.37.1) ;;
        *) tools=('pip>=21.3.1' 'setuptools>=70.1' 'packaging>=24.2') ;;
    esac
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "${tools[@]}"
}

# Copies what a wheel is built from to the folder $1. A build in the checkout would leave its files there.
copy_source() {
    mkdir -p "$1"
    tar -C "$root" --dereference --exclude=__pycache__ -c setup.py setup.cfg pyproject.toml README.md LICENSE edge |
        tar -C "$1" --no-same-owner --no-same-permissions -x
}

# `add_onnxruntime COMMAND...` runs pip's COMMAND for it on Python 3.6. Its aarch64 wheel asks for numpy 1.19.5, and
# works with the 1.19.4 that a Jetson needs, so pip must not follow its requirements.
add_onnxruntime() {
    if [[ $("$python" -V) == 'Python 3.6.'* ]]; then "$@" --no-deps onnxruntime==1.10.0; fi
}

add_pycuda() {
    if is_jetson && ! "$venv/bin/python" -c 'import pycuda' 2>/dev/null; then
        say "Installing PyCUDA. Compiling it takes several minutes"
        venv_pip install pycuda || fail "PyCUDA needs CUDA and a compiler: sudo apt install nvidia-jetpack g++ python3-dev"
    fi
}

# Makes the service's venv, with all but PyCUDA. The venv sees the system's packages, such as a Jetson's TensorRT.
make_service_venv() {
    empty_venv --system-site-packages
    copy_source "$venv/source"
    say "Installing edge and what it needs"
    { venv_pip install "$venv/source[$(service_extras)]" && add_onnxruntime venv_pip install; } ||
        fail "pip failed, for the reason above. Check the network, the date, and the free space in $(dirname "$venv")"
    rm -rf "$venv/source"
}

# Prints a hash of the files that decide what `make_venv` installs.
source_hash() {
    find -L "$root"/{setup.py,setup.cfg,pyproject.toml,scripts/venv.sh,edge} -name __pycache__ -prune -o -type f -print0 |
        sort -z | xargs -0 sha256sum | sha256sum
}

# Prints a hash of pip's constraints. PIP_CONSTRAINT is a list of files or addresses, with spaces between them.
constraints_hash() {
    local source
    for source in ${PIP_CONSTRAINT:-}; do
        if [[ -f $source ]]; then cat "$source"; else echo "$source"; fi
    done | sha256sum
}

# `make_venv [EXTRAS]` installs this checkout, unless the venv has it already.
make_venv() {
    local stamp=$venv/.installed wanted
    wanted="$(source_hash) extras=${1:-} constraints=$(constraints_hash)"
    if [[ -x $venv/bin/python && -f $stamp && $(<"$stamp") == "$wanted" ]]; then return; fi
    rm -f "$stamp"

    if is_jetson; then empty_venv --system-site-packages; else empty_venv; fi
    say "Installing edge and what it needs"
    rm -rf "$root/build"  # or files that have left the source would be installed again
    venv_pip install "$root${1:+[$1]}"
    add_onnxruntime venv_pip install
    add_pycuda
    echo "$wanted" >"$stamp"
}
