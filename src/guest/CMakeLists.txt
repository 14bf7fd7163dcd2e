bulkhead_library(guest_tree_packer tree_packer.cc LINKS base wire)
bulkhead_library(guest_dns dns_message.cc)
bulkhead_program(bulkhead-guest STATIC
  agent.cc boot.cc gvisor.cc habitat.cc main.cc microvm.cc network.cc process.cc relay.cc spawn.cc
  LINKS base furnishings guest_dns guest_tree_packer wire)

bulkhead_test(guest_test dns_message_test.cc LINKS guest_dns)
bulkhead_fuzzer(dns_fuzzer dns_message_fuzzer.cc LINKS base COVERS guest_dns)
