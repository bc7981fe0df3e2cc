"""Builds the kernels. Each source in ext/ names its module in its first line, `# module: ...`.

GENOFRAME_PORTABLE=1 leaves out the AVX2 and AVX-512 code, and GENOFRAME_PORTABLE=avx2 the latter alone.
GENOFRAME_CHECKED=1 adds bounds checks and AddressSanitizer.
"""

import os
import shutil
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

macros = {"1": [("GF_PORTABLE", "1")], "avx2": [("GF_NO_AVX512", "1")]}.get(os.environ.get("GENOFRAME_PORTABLE"), [])
checked = os.environ.get("GENOFRAME_CHECKED") == "1"
sanitizer = ["-fsanitize=address", "-fno-omit-frame-pointer", "-g"] if checked else []
# Without contraction, the vector and portable copies of a loop round alike.
optimise = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]


def kernel(source: str) -> Extension:
    with open(source, encoding="utf-8") as lines:
        module = next(lines).removeprefix("# module:").strip()
    return Extension(
        module,
        [source],
        include_dirs=["ext"],
        depends=sorted(glob("ext/*.h") + glob("ext/*.px[di]")),
        define_macros=macros,
        extra_compile_args=optimise + sanitizer,
        extra_link_args=sanitizer,
    )


class BuildKernels(build_ext):
    """The kernels use GNU C's vector types, so on Windows LLVM's clang-cl takes the place of Microsoft's compiler."""

    def build_extensions(self) -> None:
        if self.compiler.compiler_type == "msvc":
            if not (clang := shutil.which("clang-cl")):
                raise SystemExit("Building genoframe on Windows needs clang-cl on PATH. Install LLVM, or use a wheel.")
            self.compiler.initialize(self.plat_name)
            self.compiler.cc = clang
            for extension in self.extensions:
                extension.extra_compile_args = [f"/clang:{flag}" for flag in optimise]
        super().build_extensions()


setup(
    cmdclass={"build_ext": BuildKernels},
    packages=[
        *find_packages(include=["genoframe", "genoframe.*"]),
        "genoframe_plugins",
        *(f"genoframe_plugins.{name}" for name in find_packages("plugins")),
    ],
    include_package_data=False,
    package_data={"": ["*.pyi", "py.typed"], "genoframe": ["demo/*", "display/templates/*", "*.json"]},
    package_dir={"genoframe": "genoframe", "genoframe_plugins": "plugins"},
    ext_modules=cythonize(
        [kernel(source) for source in sorted(glob("ext/*.pyx"))],
        build_dir="build/checked" if checked else "build/cython",
        include_path=["ext"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": checked,
            "initializedcheck": checked,
            "wraparound": False,
            "cdivision": True,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
