pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.85)

bulkhead_library(pull
  download.cc layout_file.cc origin.cc registry.cc transfer.cc
  LINKS base model oci oci_digest wire PkgConfig::CURL Threads::Threads)
bulkhead_program(bulkhead-pull main.cc LINKS pull)

bulkhead_test(pull_test origin_test.cc LINKS pull)
