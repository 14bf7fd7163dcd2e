// wire/errand_protocol.h, in a child of the agent that has become the asking user. It follows
// paths as any of that user's programs would, and so needs none of the host's care.
#pragma once

#include "wire/errand_protocol.h"
#include "wire/frames.h"

namespace bulkhead::guest {

// Gives the exit code.
int RunErrand(const wire::Errand& errand);

// These are shared with watch.cc.
Result<wire::FileInfo> DescribeFile(const std::string& path);
Result<> WriteOut(std::string_view bytes);

template <typename Message>
Result<> Answer(const Message& message) {
  std::string frame;
  wire::AppendFrame(frame, message);
  return WriteOut(frame);
}

// Returns when the folder has gone.
Result<> Watch(const std::string& folder, bool recursive);

}  // namespace bulkhead::guest
