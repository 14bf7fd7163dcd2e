bulkhead_library(tls pem.cc LINKS base OpenSSL::SSL)

bulkhead_program(bulkhead-tls handshake.cc main.cc relay.cc LINKS tls)
