# Sourced by scripts/test and scripts/quickstart, from the repository's root.
# PYTHON names the interpreter for a new .venv. TORCH_INDEX_URL names a pip index for PyTorch.

# Many containers set this. Each process would then compile PyTorch anew, which doubles its start.
unset PYTHONDONTWRITEBYTECODE

# start_log FILE: where `step` sends its commands' output.
start_log() {
    log=$1
    mkdir -p "$(dirname "$log")"
    : >"$log"
}

# step NAME COMMAND...: show the name, and log the rest. A failure shows the end of its log.
# Bash ignores `set -e` inside COMMAND, so a function that is run here must return its failures.
step() {
    local name=$1 start=$SECONDS lines status=0
    shift
    printf '==> %s ... ' "$name"
    echo "==> $name: $*" >>"$log"
    lines=$(wc -l <"$log")
    "$@" >>"$log" 2>&1 || status=$?
    if ((status)); then
        echo failed
        tail -n "+$((lines + 1))" "$log" | tail -n 20 >&2
        echo "The whole log is $log" >&2
        exit "$status"
    fi
    echo "$((SECONDS - start)) s"
}

# prepare_environment: make .venv, put it on PATH, and install the project without PyTorch.
prepare_environment() {
    [[ -x .venv/bin/pip ]] || step "Making .venv" make_venv "${PYTHON:-python3}"
    export PATH="$PWD/.venv/bin:$PATH"
    install_project "Installing qafeatures"
}

make_venv() {
    if ! "$1" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))'; then
        echo "error: this needs Python 3.11 to 3.13. Name one, as in PYTHON=python3.12 $0"
        return 1
    fi
    "$1" -m venv .venv || return
    .venv/bin/python -m pip install 'uv>=0.8,<1' || echo "Without uv, pip does the installing."
}

# install_project NAME [EXTRA]: a step, unless it was done since the requirements last changed.
install_project() {
    local extra=${2:-}
    local stamp=.venv/installed${extra:+-$extra} wanted
    wanted=$(cat setup.cfg pyproject.toml | cksum)
    if [[ ! -f $stamp || $(<"$stamp") != "$wanted" ]]; then
        step "$1" python -m qafeatures.install.installer --editable ".${extra:+[$extra]}"
        echo "$wanted" >"$stamp" # last, so that an interrupted install is taken up again
    fi
}

install_training_stack() {
    step "Setting up PyTorch and AllenNLP (minutes, the first time)" qafeatures setup
}
