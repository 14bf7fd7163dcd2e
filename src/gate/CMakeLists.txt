bulkhead_library(gate
  regular_file.cc tree_mirror.cc tree_walk.cc
  artifacts/importer.cc artifacts/survey.cc
  input/snapshot.cc
  layers/capture.cc layers/packing.cc
  logs/collector.cc logs/log_file.cc logs/rate_limit.cc logs/reader.cc logs/tail.cc
  LINKS base model store)

bulkhead_test(gate_test
  tree_walk_test.cc
  artifacts/importer_test.cc
  input/snapshot_test.cc
  layers/capture_test.cc
  logs/collector_test.cc logs/rate_limit_test.cc logs/reader_test.cc
  LINKS gate)
