bulkhead_library(image
  account.cc account_layer.cc account_table.cc environment.cc host_image.cc image_name.cc
  image_paths.cc job_defaults.cc made_up_files.cc
  LINKS base model oci store)

bulkhead_test(image_test
  account_test.cc environment_test.cc host_image_test.cc image_name_test.cc job_defaults_test.cc
  LINKS image)
