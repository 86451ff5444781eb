"""Compiles online_mom/_kernels: one module for each instruction set, all from the same source."""

import os
import platform
import re
import sys
from graphlib import TopologicalSorter
from pathlib import Path
from sysconfig import get_config_var

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

# The files are compiled as one unit, so that small functions are inlined across them. Each follows
# the files that it imports, except those that it names only in annotations.
FILES = {path.stem: path for path in sorted(Path("online_mom/_kernels").glob("*/[!_]*.py"))}
IMPORTS = {
    name: re.findall(r"from \.\S*?(\w+) import", path.read_text("utf-8").split("TYPE_CHECKING:")[0])
    for name, path in FILES.items()
}
KERNELS = [FILES[name].as_posix() for name in TopologicalSorter(IMPORTS).static_order()]

if sys.platform == "win32":
    FLAGS = ["/O2", "/fp:precise", "/DPREFETCH=(void)"]
    TARGETS = {"baseline": [], "avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
else:
    # A contracted a * b + c would break the error-free sums.
    FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
    FLAGS += ["-DPREFETCH=__builtin_prefetch"]
    # In a unit this large, GCC would otherwise stop inlining the small functions of each event.
    FLAGS += ["-fno-plt", "--param=inline-unit-growth=100"] * (sys.platform == "linux")
    AVX2 = ["-mavx2", "-mfma"]
    # GCC would clear each new event by a string instruction, which is slow to start.
    AVX2 += ["-mstringop-strategy=libcall"] * ("gcc" in os.getenv("CC", get_config_var("CC")))
    AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"]
    TARGETS = {"baseline": [], "avx2": AVX2, "avx512": AVX512}
if platform.machine().lower() not in ("x86_64", "amd64") or "arm64" in os.getenv("ARCHFLAGS", ""):
    TARGETS = {"baseline": []}

FLAGS += os.getenv("ONLINE_MOM_CFLAGS", "").split()
CHECKED = bool(os.getenv("ONLINE_MOM_CHECKED"))
if CHECKED:
    FLAGS += ["-O1", "-g1", "-fsanitize=address"]


def extension(target: str) -> Extension:
    unit = Path("build", f"_{target}.pyx")
    text = "".join(f'include "../{source}"\n' for source in KERNELS)
    if not unit.exists() or unit.read_text() != text:
        unit.parent.mkdir(exist_ok=True)
        unit.write_text(text)
    return Extension(
        f"online_mom._kernels._{target}",
        [str(unit)],
        include_dirs=[numpy.get_include()],
        extra_compile_args=FLAGS + TARGETS[target],
        # Unless it is linked, glibc gives exp and log their oldest versions, which are slower.
        libraries=["m"] * (sys.platform == "linux"),
    )


DIRECTIVES = {
    "language_level": 3,
    "binding": False,
    "auto_pickle": False,
    "cdivision": True,
    "cpow": True,
    "infer_types": True,
    "boundscheck": CHECKED,
    "wraparound": False,
    "initializedcheck": CHECKED,
    "embedsignature": True,
    "embedsignature.format": "clinic",
}

targets = os.getenv("ONLINE_MOM_TARGETS", " ".join(TARGETS)).split()
# Without fork, each of Cython's workers would run this file again.
workers = len(targets) if sys.platform == "linux" and sys.version_info < (3, 14) else 0
setup(
    ext_modules=cythonize(
        [*map(extension, targets)], nthreads=workers, compiler_directives=DIRECTIVES
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
