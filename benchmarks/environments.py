"""Which interpreter runs which library, and the installation of the peers."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PEERS_PYTHON = "3.12"
NUMPY = "numpy==2.6.0"

# C++ bonsai is imported as `bonsai`, like us, so it shares an environment with nothing.
PINS = {
    "peers": {
        "hessboost": "0.4.3",
        "lightgbm": "4.7.0",
        "xgboost-cpu": "3.4.1",
        "catboost": "1.2.10",
        "scikit-learn": "1.10.0",
        "pandas": "3.1.2",
    },
    "peers-cpp": {"bonsai-gbt": "2.10.0"},
    "peers-gpu": {
        "hessboost": "0.4.3",
        "hessboost-runtime-cuda": "0.4.3",
        "xgboost-cu12": "3.4.1",
        "cupy-cuda12x": "14.3.0",
    },
}


@dataclass(frozen=True)
class Environments:
    """`existing` maps a name in `PINS` to a virtual environment, which is used as it is."""

    existing: dict[str, Path]
    python: str | None

    def interpreter(self, distribution: str) -> Path:
        """The Python that has a distribution, installed first if need be. Ours runs under this."""
        for name, pins in PINS.items():
            if distribution in pins:
                folder = self.existing.get(name) or self.install(name)
                if not (python := folder.absolute() / "bin" / "python").exists():
                    raise SystemExit(f"{folder} is not a virtual environment: no bin/python")
                return python
        return Path(sys.executable)

    def install(self, name: str) -> Path:
        """Make `.venv-NAME`, unless a finished installation of the same pins is there."""
        folder = ROOT / f".venv-{name}"
        receipt = folder / "installed.txt"
        wanted = [NUMPY, *(f"{package}=={version}" for package, version in PINS[name].items())]
        if receipt.exists() and receipt.read_text().split() == wanted:
            return folder
        python = self.peers_python()
        print(f"installing {' '.join(wanted)} into {folder}", file=sys.stderr)
        for command in (
            [python, "-m", "venv", "--clear", str(folder)],
            [str(folder / "bin" / "python"), "-m", "pip", "install", "--quiet", *wanted],
        ):
            if subprocess.run(command, stdout=sys.stderr).returncode:
                raise SystemExit(f"could not install the peers: {' '.join(command)} failed")
        receipt.write_text("\n".join(wanted))
        return folder

    def peers_python(self) -> str:
        candidates = [self.python] if self.python else [sys.executable, f"python{PEERS_PYTHON}"]
        for candidate in filter(shutil.which, candidates):
            answer = subprocess.run([candidate, "--version"], capture_output=True, text=True)
            if answer.stdout.startswith(f"Python {PEERS_PYTHON}."):
                return candidate
        raise SystemExit(
            f"the peers need Python {PEERS_PYTHON}, which is not {' or '.join(candidates)}:"
            " name one with --python"
        )
