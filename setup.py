"""Compiles online_mom/_kernels: one module for each instruction set, all from the same source."""

import os
import platform
import re
import sys
from graphlib import TopologicalSorter
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# Compiled as one unit, so that small functions are inlined across files, in the order of imports.
IMPORTS = {
    path.stem: re.findall(r"from \.(\w+) import", path.read_text(encoding="utf-8"))
    for path in sorted(Path("online_mom/_kernels").glob("[!_]*.py"))
}
KERNELS = list(TopologicalSorter(IMPORTS).static_order())

if sys.platform == "win32":
    FLAGS = ["/O2", "/fp:precise"]
    TARGETS = {"baseline": [], "avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
else:
    # A contracted a * b + c would break the error-free sums.
    FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
    FLAGS += ["-fno-plt"] * (sys.platform == "linux")
    AVX2 = ["-mavx2", "-mfma"]
    AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"]
    TARGETS = {"baseline": [], "avx2": AVX2, "avx512": AVX512}
if platform.machine().lower() not in ("x86_64", "amd64") or "arm64" in os.getenv("ARCHFLAGS", ""):
    TARGETS = {"baseline": []}

CHECKED = bool(os.getenv("ONLINE_MOM_CHECKED"))
if CHECKED:
    FLAGS += ["-O1", "-g", "-fsanitize=address"]


def extension(target: str) -> Extension:
    sources = [f"online_mom/_kernels/{name}.py" for name in KERNELS]
    unit = Path("build", f"_{target}.pyx")
    text = "".join(f'include "../{source}"\n' for source in sources)
    if not unit.exists() or unit.read_text() != text:
        unit.parent.mkdir(exist_ok=True)
        unit.write_text(text)
    flags = FLAGS + TARGETS[target]
    return Extension(f"online_mom._kernels._{target}", [str(unit)], extra_compile_args=flags)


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
setup(
    ext_modules=cythonize([extension(name) for name in targets], compiler_directives=DIRECTIVES),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
