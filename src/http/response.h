// The text of responses.
#pragma once

#include <string>
#include <string_view>

#include "http/request.h"

namespace bulkhead::http {

// The status line and a Date header.
std::string StartHead(int status);
// Control characters become spaces, so that no text can start a header of its own.
void AppendHeaders(std::string& head, const Headers& headers);

int StatusFor(Code code);
// {"error": {"code": ..., "message": ...}}
std::string ErrorBody(std::string_view code, std::string_view message);

}  // namespace bulkhead::http
