bulkhead_library(conversation conversation.cc LINKS base wire)
bulkhead_library(runtime
  guest_link.cc jail_client.cc jailed_sandbox.cc keeper_link.cc pool.cc unpack.cc
  container/container.cc
  LINKS base conversation loop model wire)

bulkhead_test(runtime_test conversation_test.cc pool_test.cc LINKS runtime)
bulkhead_fuzzer(guest_frames_fuzzer conversation_fuzzer.cc LINKS base COVERS conversation wire)
