# Writes OUTPUT, which defines hook_files() from the sources under the folder PYTHON.

set(entries "")
function(embed source path)
  file(READ ${source} content)
  set(entries "${entries}    {\"${path}\", R\"python(${content})python\"},\n" PARENT_SCOPE)
endfunction()

embed(${PYTHON}/startup/sitecustomize.py sitecustomize.py)
file(GLOB modules RELATIVE ${PYTHON}/opscope/recording ${PYTHON}/opscope/recording/*.py)
foreach(module ${modules})
  # Under its own name the package would hide an installed `opscope`.
  embed(${PYTHON}/opscope/recording/${module} _opscope_recording/${module})
endforeach()

file(WRITE ${OUTPUT} "#include \"app/record/hook_files.h\"

std::span<const opscope::HookFile> opscope::hook_files() {
  static constexpr HookFile kFiles[] = {
${entries}  };
  return kFiles;
}
")
