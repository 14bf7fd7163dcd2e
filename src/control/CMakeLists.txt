bulkhead_library(control ledger.cc lifecycle.cc scheduler.cc LINKS base model)

bulkhead_test(control_test lifecycle_test.cc LINKS control)
