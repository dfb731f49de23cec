"""The system's OpenCL headers, under the names that ConanCenter's package has."""

from conan import ConanFile


class SystemHeaders(ConanFile):
    name = "opencl-headers"
    version = "2025.07.22"
    package_type = "header-library"

    def package_info(self):
        self.cpp_info.includedirs = ["/usr/include"]
        self.cpp_info.libdirs = []
        self.cpp_info.set_property("cmake_file_name", "OpenCLHeaders")
        self.cpp_info.set_property("cmake_target_name", "OpenCL::Headers")
        self.cpp_info.set_property("pkg_config_name", "OpenCL-Headers")
