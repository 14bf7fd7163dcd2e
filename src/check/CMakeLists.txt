include(embed.cmake)
bulkhead_embed(${CMAKE_SOURCE_DIR}/examples/reconcile ${CMAKE_CURRENT_BINARY_DIR}/reconcile.inc)

bulkhead_library(check
  bench_command.cc boundaries.cc cache_scenario.cc child.cc class_trials.cc doctor_command.cc
  egress_scenario.cc
  example.cc figures.cc host_facts.cc interrupts.cc memory_scenarios.cc peers.cc private_daemon.cc
  race.cc report.cc small_image.cc start_scenarios.cc workspace.cc
  image_scenario.cc large_image.cc
  LINKS base model cli)
target_include_directories(check PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

bulkhead_program(bulkhead-check STATIC main.cc LINKS check)

bulkhead_test(check_test figures_test.cc host_facts_test.cc LINKS check)
