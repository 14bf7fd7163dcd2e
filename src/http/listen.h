#pragma once

#include <string>
#include <string_view>

#include "base/fd.h"

namespace bulkhead::http {

struct TcpListener {
  Fd socket;
  std::string address;  // As bound, such as "127.0.0.1:8080" or "[::1]:8080".
};

// Takes "127.0.0.1:8080" or "[::1]:8080". ":8080" and "localhost:8080" mean 127.0.0.1, and port 0
// any free port. Other names are refused, since they can stand for several addresses.
Result<TcpListener> ListenTcp(std::string_view address);

}  // namespace bulkhead::http
