"""The system's ICD loader, under the names that ConanCenter's package has."""

from conan import ConanFile


class SystemLoader(ConanFile):
    name = "opencl-icd-loader"
    version = "2025.07.22"
    package_type = "library"
    options = {"shared": [True, False]}
    default_options = {"shared": False}

    def requirements(self):
        self.requires(f"opencl-headers/{self.version}", transitive_headers=True)

    def package_info(self):
        self.cpp_info.includedirs = []
        self.cpp_info.libdirs = []
        self.cpp_info.system_libs = ["OpenCL"]
        self.cpp_info.set_property("cmake_file_name", "OpenCLICDLoader")
        self.cpp_info.set_property("cmake_target_name", "OpenCL::OpenCL")
        self.cpp_info.set_property("pkg_config_name", "OpenCL")
