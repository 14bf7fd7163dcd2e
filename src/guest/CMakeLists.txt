bulkhead_program(bulkhead-guest STATIC agent.cc main.cc process.cc spawn.cc LINKS base wire)
