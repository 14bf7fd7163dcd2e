bulkhead_library(store digest.cc sync_tree.cc LINKS base OpenSSL::Crypto)
