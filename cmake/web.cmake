# Bundles web/ with Node, and compiles the bundle into the server's library.

set(web ${PROJECT_SOURCE_DIR}/web)
set(installed ${web}/node_modules/.package-lock.json)
add_custom_command(
  OUTPUT ${installed}
  # Build folders share the packages, and one must not reinstall them while another uses them.
  COMMAND test ${installed} -nt package-lock.json ||
          ${NPM} ci --silent --no-audit --no-fund --ignore-scripts
  DEPENDS ${web}/package-lock.json
  WORKING_DIRECTORY ${web}
  COMMENT "Installing the page's packages into web/node_modules")

file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS ${web}/src/*)
set(bundle ${PROJECT_BINARY_DIR}/generated/server/bundle.cc)
add_custom_command(
  OUTPUT ${bundle}
  COMMAND ${NODE} build.mjs ${bundle}
  DEPENDS ${installed} ${web}/build.mjs ${web}/tsconfig.json ${web_sources}
  WORKING_DIRECTORY ${web}
  COMMENT "Bundling the page")
set_source_files_properties(${bundle} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
target_sources(opscope_server PRIVATE ${bundle})
