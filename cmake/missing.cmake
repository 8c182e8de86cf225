# Collects all that a build lacks, so that one message names the one command that gets it.

function(opscope_lacks what)
  set_property(GLOBAL APPEND PROPERTY OPSCOPE_LACKS "${what}")
endfunction()

function(opscope_stop_if_lacking)
  get_property(lacking GLOBAL PROPERTY OPSCOPE_LACKS)
  if(NOT lacking)
    return()
  endif()
  list(JOIN lacking ", " lacking)
  # A build through pip has no checkout in which to run the script.
  execute_process(COMMAND sh ${PROJECT_SOURCE_DIR}/scripts/install-packages --list build capture
                  OUTPUT_VARIABLE packages OUTPUT_STRIP_TRAILING_WHITESPACE)
  message(FATAL_ERROR "opscope cannot be built without: ${lacking}.\n"
                      "On Debian and Ubuntu, run:\n"
                      "  sudo apt-get install ${packages}\n"
                      "Or install the release wheel, which needs nothing.")
endfunction()
