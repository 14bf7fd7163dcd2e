find_package(SQLite3 3.38 REQUIRED)

bulkhead_library(store digest.cc sync_tree.cc LINKS base OpenSSL::Crypto)
bulkhead_library(store_records
  catalog_records.cc database.cc job_records.cc migrate.cc records.cc scrubbing_vfs.cc
  tenant_records.cc write_ahead_log.cc
  LINKS base model SQLite::SQLite3)
bulkhead_library(store_async storage.cc store.cc LINKS loop store store_records wire)

bulkhead_test(store_test
  digest_test.cc migrate_test.cc records_test.cc store_test.cc sync_tree_test.cc LINKS store_async)
set_source_files_properties(records_test.cc PROPERTIES
  COMPILE_DEFINITIONS BULKHEAD_TESTDATA="${CMAKE_CURRENT_SOURCE_DIR}/testdata")
