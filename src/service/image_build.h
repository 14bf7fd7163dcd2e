// Makes an image by running shell commands over another. They are the dependency step of an
// ordinary job, so the same isolation, limits and network policy hold.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "service/jobs.h"

namespace bulkhead {

struct BuildOrder {
  std::string name;
  std::string from;
  std::vector<std::string> commands;
  std::vector<std::string> allow;
  // These are as in a job, and may be null. The variables stay in the image.
  json::value env;
  json::value runtime;
  json::value limits;
};

// The body of POST /v1/images/build.
Result<BuildOrder> ParseBuildOrder(const json::value& body);

class ImageBuild {
 public:
  ImageBuild(Images& images, Jobs& jobs, std::string actor)
      : images_(images), jobs_(jobs), actor_(std::move(actor)) {}
  ImageBuild(const ImageBuild&) = delete;
  ImageBuild& operator=(const ImageBuild&) = delete;
  // Cancels the job if it is still running.
  ~ImageBuild();

  // Submits the job, and gives its id.
  Task<Result<JobId>> Start(TenantId tenant, BuildOrder order);
  // Waits for the job, and names the image if every command succeeded.
  Task<Result<ImageRecord>> Finish(Abandoned abandoned);

 private:
  Images& images_;
  Jobs& jobs_;
  std::string actor_;
  BuildOrder order_;
  Jobs::View job_;
  std::shared_ptr<OwnedFolder> layer_;
  std::shared_ptr<const Rootfs> base_;
};

}  // namespace bulkhead
