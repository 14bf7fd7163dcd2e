bulkhead_library(loop
  asio_library.cc async_fd.cc signal.cc task.cc workers.cc
  LINKS base Boost::headers Threads::Threads)
target_compile_definitions(loop PUBLIC BOOST_ASIO_SEPARATE_COMPILATION BOOST_ASIO_NO_DEPRECATED)

bulkhead_test(loop_test loop_test.cc LINKS loop)
