file(READ openapi.json openapi)
file(GENERATE OUTPUT openapi.inc CONTENT "R\"json(${openapi})json\"\n")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS openapi.json)

bulkhead_library(api
  call.cc
  daemon_routes.cc
  image_routes.cc
  input_routes.cc
  inspect_routes.cc
  job_routes.cc
  metrics_routes.cc
  router.cc
  session_call.cc
  session_command_routes.cc
  session_file_routes.cc
  session_routes.cc
  stream_routes.cc
  tenant_routes.cc
  upkeep_routes.cc
  LINKS base http model service)
target_include_directories(api PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
