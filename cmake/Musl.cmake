# A toolchain for 32-bit Arm with musl, Clang and libc++, which is the nearest to Android's that a
# package offers. `zig` must be on the PATH.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR arm)
find_program(ZIG zig REQUIRED)
set(CMAKE_C_COMPILER ${ZIG} cc -target arm-linux-musleabihf -mcpu=cortex_a7)
set(CMAKE_CXX_COMPILER ${ZIG} c++ -target arm-linux-musleabihf -mcpu=cortex_a7)
find_program(CMAKE_AR arm-linux-gnueabihf-ar REQUIRED)
find_program(CMAKE_RANLIB arm-linux-gnueabihf-ranlib REQUIRED)
