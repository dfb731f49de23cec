# The start of .ci/run and .ci/slow: warnings are errors, and all builds share one compiler cache.
trap 'echo "$0 took $((SECONDS / 60)) min $((SECONDS % 60)) s."' EXIT

scripts/install-packages run test lint
export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
# Python sets a locale for its children, and the wheel's build would call the compiler g++.
export CCACHE_SLOPPINESS=locale CXX=c++
export CXXFLAGS=-Werror CFLAGS=-Werror
