# cmake -DROOT=CHECKOUT -P check_includes.cmake fails if an include climbs out of its folder.
file(GLOB_RECURSE files ${ROOT}/src/*.cc ${ROOT}/src/*.h ${ROOT}/tracer/*.cc ${ROOT}/tracer/*.h)
foreach(file IN LISTS files)
  file(STRINGS ${file} climbing REGEX "^ *# *include *[\"<]([^\">]*/)?\\.\\./")
  if(climbing)
    message(FATAL_ERROR "${file} has ${climbing}. Name a header by its path under src/.")
  endif()
endforeach()
