bulkhead_library(control admission.cc lifecycle.cc LINKS base model)

bulkhead_test(control_test admission_test.cc lifecycle_test.cc LINKS control)
