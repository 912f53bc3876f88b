#!/usr/bin/env bash
# Gradescope runs this once, as root, to build the autograder's image.
set -euo pipefail
umask 022  # workers run as other users, and must be able to read the libraries
root="$(realpath "${AUTOGRADER_DIR:-/autograder}")"

# The image's own Python grades, unless assignment.toml asks for a newer one.
wanted="$(cat "$root/source/python_version")"
python=python3
python3 -c "import sys; sys.exit(sys.version_info < (${wanted/./, }))" || python="python$wanted"

if ! "$python" -c 'import ctypes, ensurepip, venv; ctypes.CDLL("libseccomp.so.2")' 2>/dev/null; then
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$python-venv" libseccomp2 || {
        echo "$python could not be installed. Choose a base image that has Python $wanted." >&2
        exit 1
    }
fi
"$python" -m venv "$root/venv"
"$root/venv/bin/python" -m pip install --quiet --requirement "$root/source/requirements.txt"

cd "$root/source"
chmod go= .
export MPLCONFIGDIR="$root/source/.matplotlib"
"$root/venv/bin/python" -E -m compileall -q .
"$root/venv/bin/python" -E -c 'import matplotlib.figure'  # builds its font cache now, not on each run

# A broken install must stop the build rather than yield an image that fails everyone.
"$root/venv/bin/python" -E -s -m grader validate --assignment . --quick
