# With nothing here, CMake finds the system's headers and ICD loader.
set(VCPKG_POLICY_EMPTY_PACKAGE enabled)
