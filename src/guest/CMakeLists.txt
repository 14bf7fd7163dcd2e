bulkhead_library(guest_tree_packer tree_packer.cc LINKS base wire)
bulkhead_program(bulkhead-guest STATIC
  agent.cc boot.cc gvisor.cc habitat.cc main.cc microvm.cc process.cc spawn.cc
  LINKS base furnishings guest_tree_packer wire)
