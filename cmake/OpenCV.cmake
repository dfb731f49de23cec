# The two OpenCV modules that the samples, tests and benchmark use. Debian ships OpenCV's own CMake
# package only with every other module.
find_path(OPENCV_INCLUDE_DIR opencv2/core/ocl.hpp PATH_SUFFIXES opencv4 REQUIRED)
find_library(OPENCV_CORE_LIBRARY opencv_core REQUIRED)
find_library(OPENCV_IMGPROC_LIBRARY opencv_imgproc REQUIRED)

add_library(opencv_for_zcopy INTERFACE)
target_include_directories(opencv_for_zcopy SYSTEM INTERFACE ${OPENCV_INCLUDE_DIR})
target_link_libraries(opencv_for_zcopy INTERFACE ${OPENCV_IMGPROC_LIBRARY} ${OPENCV_CORE_LIBRARY})
