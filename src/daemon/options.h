// bulkheadd's command line. People start it through `bulkhead serve`.
#pragma once

#include <span>
#include <string>

#include "base/fd.h"
#include "config/config.h"

namespace bulkhead::serve {

struct Options {
  std::string state_folder;
  std::string config_file;  // Empty: config.toml in the state folder, if it is there.
  std::string listen;
  bool check = false;
  bool exit_when_idle = false;
  // Gets one line: "ready", "busy" while another daemon has the folder, or what went wrong.
  int ready_fd = -1;
};

Result<Options> ParseOptions(std::span<char* const> arguments);
Result<Config> LoadConfig(const Options& options);

}  // namespace bulkhead::serve
