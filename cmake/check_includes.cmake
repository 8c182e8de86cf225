# cmake -DROOT=CHECKOUT -P check_includes.cmake fails if an include climbs out of its folder,
# or goes around base/text/regex.h.
file(GLOB_RECURSE files ${ROOT}/src/*.cc ${ROOT}/src/*.h ${ROOT}/tracer/*.cc ${ROOT}/tracer/*.h)
foreach(file IN LISTS files)
  file(STRINGS ${file} climbing REGEX "^ *# *include *[\"<]([^\">]*/)?\\.\\./")
  if(climbing)
    message(FATAL_ERROR "${file} has ${climbing}. Name a header by its path under src/.")
  endif()
  file(STRINGS ${file} unguarded REGEX "^ *# *include *<re2/re2\\.h>")
  if(unguarded AND NOT file MATCHES "/base/text/regex\\.h$")
    message(FATAL_ERROR "${file} has ${unguarded}. Use Regex of base/text/regex.h.")
  endif()
endforeach()
