"""Builds the two compiled backends. `pyproject.toml` has everything else."""

import os
import platform
import shutil
import sys
from pathlib import Path

from Cython.Build import cythonize
from mypyc.build import mypycify
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

sys.path.insert(0, str(Path(__file__).resolve().parent))  # pip leaves the project off the path
from tools import freshness, prerequisites

# The reference's modules that touch rows. The rest are shared by all backends, uncompiled.
ALGORITHM = [
    *("arithmetic", "summation", "sampling", "binning", "objectives", "rows", "histogram"),
    *("gain", "bud", "split", "categories", "splitter", "goss", "grow", "leaves"),
    *("predict", "metrics", "lambdarank", "engine", "training", "contributions"),
]

# A fused multiply-add rounds once where the reference rounds twice.
EXACT = ["-ffp-contract=off"]
# These let loops with comparisons vectorise, and change no result.
KERNEL = ["-O3", "-g0", "-fopenmp", "-fno-trapping-math", "-fno-math-errno", "-fno-strict-aliasing"]

AVX2 = ["-mavx2", "-mbmi", "-mbmi2"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mprefer-vector-width=512"]
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
CPU_MODULES = {"machine": [], "baseline": []} | ({"avx2": AVX2, "avx512": AVX512} if IS_X86 else {})

HEADERS = sorted(str(path) for path in Path("fast").rglob("*.h"))
CYTHON = sorted(str(path) for path in Path("fast/cpu").iterdir() if path.suffix in (".pyx", ".pxi"))
KERNEL_SOURCES = [*HEADERS, *CYTHON]
SOURCES = ["setup.py", *KERNEL_SOURCES, *(f"reference/{name}.py" for name in ALGORITHM)]
# Taken before anything is compiled, so that an edit during the build counts as a change.
BUILT_FROM = freshness.checksums(SOURCES)
CHANGED = set(freshness.changed_sources())


class BuildExtensions(build_ext):
    """Checks for a compiler first, and records what a build in place was made from."""

    def run(self) -> None:
        prerequisites.check_compiler()
        self.force = self.force or "setup.py" in CHANGED
        super().run()
        if self.inplace:
            freshness.record(BUILT_FROM)


def mypyc_backend() -> list[Extension]:
    """The reference's own source, compiled under another name so that both can be imported."""
    stage = Path("build/mypyc-source/bonsai")
    compiled = stage / "fast/compiled"
    shutil.rmtree(stage, ignore_errors=True)
    shutil.copytree("reference", stage / "reference")
    compiled.mkdir(parents=True)
    for package in (stage, stage / "fast", compiled):
        (package / "__init__.py").touch()
    (stage / "__init__.py").write_text("__version__: str\n")  # all that the reference takes from it
    sources = [str(shutil.copy2(f"reference/{name}.py", compiled)) for name in ALGORITHM]
    options = ["--config-file=", "--cache-dir=build/mypyc-cache"]
    extensions = mypycify(
        [*options, *sources],
        group_name="bonsai.fast.compiled.shared",
        target_dir="build/mypyc",
        debug_level="0",
    )
    for extension in extensions:
        extension.extra_compile_args = [*extension.extra_compile_args, *EXACT]
    return extensions


def cpu_backend() -> list[Extension]:
    """The kernels, once for each instruction set."""
    extensions = [
        Extension(
            f"bonsai.fast.cpu.{name}",
            [f"fast/cpu/{name}.pyx"],
            include_dirs=["fast", "fast/cpu"],
            depends=HEADERS,
            define_macros=[("CYTHON_INLINE", "inline __attribute__((always_inline))")],
            extra_compile_args=[*EXACT, *KERNEL, *flags],
            extra_link_args=["-fopenmp"],
        )
        for name, flags in CPU_MODULES.items()
    ]
    directives = {
        "language_level": 3,
        "boundscheck": False,
        "wraparound": False,
        "cdivision": True,
        "initializedcheck": False,
        "auto_pickle": False,
    }
    if not CHANGED.isdisjoint(KERNEL_SOURCES):  # Cython goes by dates, even to copy the headers
        shutil.rmtree("build/cython", ignore_errors=True)
    return cythonize(
        extensions,
        build_dir="build/cython",
        compiler_directives=directives,
        force="setup.py" in CHANGED,
    )


setup(
    ext_modules=[*cpu_backend(), *mypyc_backend()],
    cmdclass={"build_ext": BuildExtensions},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
