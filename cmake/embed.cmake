# Writes `{"path", "content"sv},` to `output` for each file in `folder`. This happens while
# configuring, so that the linter finds the output in a tree that was never built.
function(bulkhead_embed folder output)
  file(GLOB_RECURSE paths CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*)
  # What Python leaves behind when the folder is run in place.
  list(FILTER paths EXCLUDE REGEX "(^|/)(\\.[^/]*|__pycache__|build|[^/]*\\.egg-info)/")
  set(entries "")
  foreach(path IN LISTS paths)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${path})
    file(READ ${folder}/${path} hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
    string(APPEND entries "{\"${path}\", \"${escaped}\"sv},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "@entries@" @ONLY)
endfunction()
