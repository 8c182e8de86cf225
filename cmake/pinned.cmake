# A toolchain file for the compiler and libraries of dependencies.txt, which make installs.
cmake_path(SET pinned NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build/dependencies)
set(CMAKE_CXX_COMPILER ${pinned}/bin/x86_64-conda-linux-gnu-g++)
set(CMAKE_PREFIX_PATH ${pinned})
set(CMAKE_FIND_PACKAGE_PREFER_CONFIG ON)
set(OPSCOPE_ARCHIVE_CRYPTO crypto CACHE STRING "")

# conda-forge lacks protozero. It is only headers, so the system's copy will do.
file(CREATE_LINK /usr/include/protozero ${pinned}/include/protozero SYMBOLIC)
