bulkhead_library(http
  connection.cc exchange.cc hangup_watch.cc listen.cc request.cc request_parser.cc response.cc
  server.cc
  LINKS base loop)

bulkhead_test(http_test listen_test.cc request_test.cc server_test.cc LINKS http)
