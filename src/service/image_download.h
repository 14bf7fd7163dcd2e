// The daemon's side of one bulkhead-pull.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>

#include "loop/async_fd.h"
#include "loop/signal.h"
#include "wire/pull_protocol.h"

namespace bulkhead {

class ImageDownload {
 public:
  // What the program has said so far. Its words are escaped and its digest is well-formed.
  struct News {
    std::optional<wire::PullFound> found;
    uint64_t bytes = 0;
    std::optional<Result<>> outcome;
  };

  // `file` is empty, and becomes a tar of an OCI layout.
  static Result<std::unique_ptr<ImageDownload>> Start(const Executor& loop,
                                                      const wire::PullRequest& request,
                                                      const Fd& file);
  // Kills the program.
  ~ImageDownload();

  const News& news() const { return link_->news; }
  Signal& changed() { return link_->changed; }
  // Lets it fetch the layers of what it found.
  Result<> Proceed();

 private:
  // Shared with the task that reads it.
  struct Link {
    AsyncFd socket;
    News news;
    Signal changed;
  };

  ImageDownload() = default;
  static Task<> Listen(std::shared_ptr<Link> link);

  std::shared_ptr<Link> link_ = std::make_shared<Link>();
  pid_t pid_ = 0;
};

}  // namespace bulkhead
