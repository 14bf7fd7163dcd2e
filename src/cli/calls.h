// What many commands do with the API.
#pragma once

#include "cli/client.h"
#include "cli/commands.h"

namespace bulkhead::cli {

// One call, whose answer is printed as Report does.
Result<int> CallAndReport(const Arguments& arguments, std::string_view method,
                          std::string_view route, Table (*table)(const json::value&),
                          std::string_view body = "");

inline Table NoTable(const json::value& /*answer*/) { return {}; }

Result<int> ReportNoDaemon(const Arguments& arguments);

// Up to `limit` entries of a paged list, as one page. `route` ends with "?" or "&".
Result<json::value> ListPages(std::string_view route, std::string_view field, uint64_t limit);
// --limit, if it is given.
Result<uint64_t> ParseLimit(const Arguments& arguments, uint64_t otherwise);

// "name=value&" for each of these options that is given, with "_" for "-" in its name.
std::string QueryOf(const Arguments& arguments, std::initializer_list<std::string_view> options);

}  // namespace bulkhead::cli
