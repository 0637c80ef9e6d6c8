"""Says what to install when this machine cannot build bonsai. It also runs on older Pythons."""

import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from importlib.util import find_spec
from pathlib import Path

OLDEST_PYTHON = (3, 11)
PYTHON = "python{}.{}".format(*sys.version_info)

PLAIN = "#include <stdio.h>\nint main(void) { return 0; }"
WITH_PYTHON = "#include <Python.h>\nint main(void) { return 0; }"
WITH_OPENMP = "#include <omp.h>\nint main(void) { return omp_pause_resource_all(omp_pause_hard); }"


def compiler() -> str:
    """The command that setuptools will use."""
    return os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc"


def builds(program: str, *options: str) -> bool:
    """Whether a C program compiles and links."""
    flags = " ".join(os.environ.get(name, "") for name in ("CPPFLAGS", "CFLAGS", "LDFLAGS"))
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "probe.c")
        source.write_text(program + "\n")
        command = [*shlex.split(compiler()), str(source), "-o", f"{source}.out", *options]
        try:
            return not subprocess.run(command + shlex.split(flags), capture_output=True).returncode
        except OSError:
            return False


def require(is_present: bool, what: str, remedy: str) -> None:
    """Stop with one message and no traceback."""
    if not is_present:
        sys.exit(f"bonsai needs {what}.\n{remedy}")


def check_python() -> None:
    """A Python that is recent enough, and can make a virtual environment."""
    require(
        sys.version_info >= OLDEST_PYTHON,
        "Python {}.{} or later, and this is {}".format(*OLDEST_PYTHON, PYTHON),
        "Install a later one and name it, as in `make demo PYTHON=python3.12`.",
    )
    require(
        find_spec("ensurepip") is not None,
        "Python's venv module",
        f"Install it: `apt install {PYTHON}-venv`.",
    )


def check_compiler() -> None:
    """A C compiler that finds Python's headers and OpenMP."""
    require(
        builds(PLAIN),
        f"a C compiler, and `{compiler()}` is missing or cannot build a program",
        "Install GCC (`apt install build-essential` or `dnf install gcc`), or set CC to yours.",
    )
    require(
        builds(WITH_PYTHON, f"-I{sysconfig.get_path('include')}"),
        "Python's C headers, and Python.h is missing",
        f"Install them: `apt install {PYTHON}-dev` or `dnf install {PYTHON}-devel`.",
    )
    require(
        builds(WITH_OPENMP, "-fopenmp"),
        f"OpenMP 5, and `{compiler()} -fopenmp` cannot build a program with it",
        "Install GCC 9 or later and set CC to it, or, for Clang, `apt install libomp-dev`.",
    )


if __name__ == "__main__":
    check_python()
    check_compiler()
