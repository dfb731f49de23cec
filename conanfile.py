"""The Conan 2 recipe of the library. docs/installing.md says how to use it."""

import re
from pathlib import Path
from typing import Any

from conan import ConanFile
from conan.errors import ConanInvalidConfiguration
from conan.tools.build import stdcpp_library
from conan.tools.cmake import CMake, CMakeToolchain, cmake_layout
from conan.tools.files import copy, rmdir

required_conan_version = ">=2.5"

OPENCL_VERSIONS = "[>=2023.12.14]"


class Zcopy(ConanFile):  # type: ignore[misc]
    name = "zcopy"
    description = "OpenCL kernels on memory that you already own"
    license = "Apache-2.0"
    topics = ("opencl", "zero-copy", "gpu")
    package_type = "library"
    # Conan replaces these two with objects of its own.
    settings: Any = "os", "arch", "compiler", "build_type"
    options: Any = {"shared": [True, False]}
    default_options = {"shared": True}
    test_package_folder = "tests/installers/conan/test_package"
    exports_sources = (
        "CMakeLists.txt",
        "LICENSE",
        "cmake/*",
        "include/*",
        "src/*",
        "tools/common/*",
    )

    def set_version(self) -> None:
        header = Path(self.recipe_folder, "include/zcopy/base.h").read_text()
        self.version = ".".join(re.findall(r"^#define ZCOPY_VERSION_\w+ (\d+)", header, re.M))

    def configure(self) -> None:
        # The library always builds as C++20, and its binary interface is C.
        self.settings.rm_safe("compiler.cppstd")

    def layout(self) -> None:
        cmake_layout(self, build_folder="build/conan")

    def requirements(self) -> None:
        # zcopy opens the loader at run time, and can share the program's only if that is shared.
        self.requires(
            f"opencl-icd-loader/{OPENCL_VERSIONS}",
            transitive_headers=True,
            transitive_libs=True,
            options={"shared": True},
        )
        self.requires(f"opencl-headers/{OPENCL_VERSIONS}", transitive_headers=True)

    def validate(self) -> None:
        if self.settings.os not in ("Linux", "Android", "Windows"):
            raise ConanInvalidConfiguration("zcopy builds only for Linux, Android and Windows")

    def generate(self) -> None:
        headers = self.dependencies["opencl-headers"].cpp_info.includedir
        toolchain = CMakeToolchain(self)
        toolchain.user_presets_path = False
        toolchain.cache_variables["OpenCL_INCLUDE_DIR"] = Path(headers).as_posix()
        toolchain.cache_variables["ZCOPY_BUILD_TOOLS"] = False
        # package_info passes the ICD loader on, so the build has no use for it.
        toolchain.cache_variables["ZCOPY_LINK_OPENCL"] = False
        toolchain.generate()

    def build(self) -> None:
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def package(self) -> None:
        CMake(self).install()
        package = Path(self.package_folder)
        copy(self, "LICENSE", self.source_folder, package / "licenses")
        # Conan's generators write their own files for CMake and pkg-config.
        for folder in ("lib/cmake", "lib/pkgconfig", "share"):
            rmdir(self, package / folder)

    def package_info(self) -> None:
        # Conan's target for the whole package would otherwise take the name zcopy::zcopy.
        self.cpp_info.set_property("cmake_target_name", "zcopy::all")

        core = self.cpp_info.components["core"]
        core.libs = ["zcopy"]
        core.requires = ["opencl-headers::opencl-headers"]
        if not self.options.shared:
            core.system_libs = self._system_libraries()

        # The two differ in where the program's own OpenCL calls go.
        linked = self.cpp_info.components["zcopy"]
        linked.requires = ["core", "opencl-icd-loader::opencl-icd-loader"]
        linked.set_property("pkg_config_name", "zcopy")

        loader = self.cpp_info.components["loader"]
        loader.libs = ["zcopy_loader"]
        loader.requires = ["core"]

    def _system_libraries(self) -> list[str]:
        """What the static library needs, and a C program's linker does not add."""
        system = str(self.settings.os)
        libraries = {"Linux": ["dl", "m", "pthread"], "Android": ["dl", "m"], "Windows": []}[system]
        cxx_runtime = stdcpp_library(self)
        return [cxx_runtime, *libraries] if cxx_runtime else libraries
