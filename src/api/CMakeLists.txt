file(READ openapi.json openapi)
file(GENERATE OUTPUT openapi.inc CONTENT "R\"json(${openapi})json\"\n")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS openapi.json)

include(${CMAKE_SOURCE_DIR}/cmake/embed.cmake)
bulkhead_embed(${CMAKE_CURRENT_SOURCE_DIR}/e2b/kernel ${CMAKE_CURRENT_BINARY_DIR}/kernel.inc)

# What reads the words of a sandbox's servers, apart so that it is tested without the service.
bulkhead_library(api_filters e2b/cell_output.cc port_headers.cc
  LINKS base egress_parsers http_parser model)
bulkhead_test(api_filters_test e2b/cell_output_test.cc LINKS api_filters)

bulkhead_library(api
  call.cc
  daemon_routes.cc
  e2b/code_context.cc
  e2b/interpreter.cc
  e2b/port.cc
  image_routes.cc
  input_routes.cc
  inspect_routes.cc
  job_routes.cc
  metrics_routes.cc
  port_proxy.cc
  port_routes.cc
  router.cc
  session_call.cc
  session_command_routes.cc
  session_file_routes.cc
  session_routes.cc
  session_start_routes.cc
  stream_routes.cc
  tenant_routes.cc
  upkeep_routes.cc
  LINKS api_filters base http model service)
target_include_directories(api PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
