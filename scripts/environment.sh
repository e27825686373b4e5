# Sourced by scripts/test and scripts/quickstart, from the repository's root.

# prepare_environment [EXTRA]: make .venv, install the project with that extra, and put it on PATH.
# PYTHON names the interpreter for a new .venv. TORCH_INDEX_URL names a pip index for PyTorch.
prepare_environment() {
    local extra=${1:-} python=${PYTHON:-python3}
    if [[ ! -x .venv/bin/pip ]]; then
        if ! "$python" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))'; then
            echo "error: this needs Python 3.11 to 3.13. Name one, as in PYTHON=python3.12 $0" >&2
            return 1
        fi
        echo "==> Making .venv"
        "$python" -m venv .venv
    fi
    export PATH="$PWD/.venv/bin:$PATH"

    # The stamp is written last, so an interrupted install is taken up again.
    local stamp=.venv/installed${extra:+-$extra} wanted
    wanted=$(cat setup.cfg pyproject.toml | cksum)
    if [[ ! -f $stamp || $(<"$stamp") != "$wanted" ]]; then
        echo "==> Installing the project and its dependencies (some minutes, the first time)"
        if [[ -n ${TORCH_INDEX_URL:-} ]]; then
            pip_install --index-url "$TORCH_INDEX_URL" torch torchvision
        elif [[ $(uname) == Linux ]] && ! command -v nvidia-smi >/dev/null; then
            echo "    With no GPU, PyTorch's CPU build saves gigabytes: see docs/install.md."
        fi
        pip_install --editable ".${extra:+[$extra]}"
        echo "$wanted" | tee .venv/installed >"$stamp"
    fi
    qafeatures setup
}

# Once AllenNLP is in, pip would list its stale pins as conflicts on every install.
pip_install() {
    python -m pip install --no-warn-conflicts "$@" | sed '/^Requirement already satisfied/d'
}
