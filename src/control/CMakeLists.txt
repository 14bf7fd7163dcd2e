bulkhead_library(control ledger.cc lifecycle.cc scheduler.cc LINKS base model)
bulkhead_library(simulation playback.cc simulated_daemon.cc simulated_world.cc simulation.cc
  LINKS control)

bulkhead_test(control_test lifecycle_test.cc scheduler_test.cc simulation_test.cc LINKS simulation)
