bulkhead_program(bulkheadd daemon.cc main.cc options.cc state_claim.cc
  LINKS api base config http service)
