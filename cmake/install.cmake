install(TARGETS opscope)
install(FILES LICENSE DESTINATION share/doc/opscope)

# The page's script opens with the licences of its own packages.
# A build from the system's libraries compiles these in, and loads the others. The release wheel's
# script adds the licences of its own.
if(INCLUDE_CLI_CLI_hpp STREQUAL /usr/include)
  foreach(package libarchive-dev libboost-dev libcli11-dev libfmt-dev libprotozero-dev
                  libsimdjson-dev rapidjson-dev robin-map-dev)
    if(EXISTS /usr/share/doc/${package}/copyright)
      install(FILES /usr/share/doc/${package}/copyright
              DESTINATION share/doc/opscope/licenses/${package})
    endif()
  endforeach()
endif()

# Where each shell looks by itself. A wheel cannot install there.
if(NOT SKBUILD)
  set(completions ${PROJECT_BINARY_DIR}/completions)
  file(MAKE_DIRECTORY ${completions})
  foreach(shell bash zsh fish)
    add_custom_command(TARGET opscope POST_BUILD
                       COMMAND opscope completion ${shell} > ${completions}/${shell})
  endforeach()
  install(FILES ${completions}/bash DESTINATION share/bash-completion/completions RENAME opscope
          COMPONENT completions)
  install(FILES ${completions}/zsh DESTINATION share/zsh/site-functions RENAME _opscope
          COMPONENT completions)
  install(FILES ${completions}/fish DESTINATION share/fish/vendor_completions.d RENAME opscope.fish
          COMPONENT completions)
endif()
