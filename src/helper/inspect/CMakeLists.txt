pkg_check_modules(INSPECTOR_LIBRARIES REQUIRED IMPORTED_TARGET gmpxx inih re2 tomlplusplus)
find_library(CSV_LIBRARY csv REQUIRED)

bulkhead_library(inspector
  answer.cc csv_rows.cc decimal.cc excerpts.cc file_kind.cc lines.cc manifests.cc node_manifest.cc
  overview.cc project.cc python_manifests.cc source.cc suggestion.cc syscall_filter.cc table.cc
  table_layout.cc table_sums.cc toml_manifests.cc
  LINKS base helper model wire PkgConfig::INSPECTOR_LIBRARIES ${CSV_LIBRARY})
bulkhead_program(bulkhead-inspector main.cc LINKS inspector)

bulkhead_test(inspector_test inspector_test.cc LINKS inspector)
bulkhead_fuzzer(inspector_fuzzer inspector_fuzzer.cc LINKS base COVERS inspector)
