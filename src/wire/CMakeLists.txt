bulkhead_library(wire codec.cc LINKS base)
