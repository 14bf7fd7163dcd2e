// All that the daemon does for its clients, put together.
#pragma once

#include <memory>

#include "service/jobs.h"
#include "service/tokens.h"

namespace bulkhead {

// Tasks on the loop refer to it, so it is never destroyed once the loop has run: Close it and exit.
class Service {
 public:
  Service(const Executor& loop, const Dir& state, const Config& config, Store& store,
          JailClient& jail);

  // Tidies the state folder and takes up stored jobs.
  Task<Result<>> Open();
  // Cancels running jobs and removes every sandbox that can be.
  Task<> Close();

  Images& images() { return images_; }
  Inputs& inputs() { return inputs_; }
  Jobs& jobs() { return jobs_; }
  Tokens& tokens() { return tokens_; }
  Store& store() { return site_.store; }
  const JailClient& jail() const { return jail_; }
  JobRunner& runner() { return runner_; }
  const Runtimes& runtimes() const { return runtimes_; }

 private:
  JailClient& jail_;
  Workers workers_;
  Storage storage_;
  Site site_;
  Unpacker unpacker_{site_, jail_};
  Images images_{site_, unpacker_};
  Layers layers_{site_};
  Inputs inputs_{site_, unpacker_, layers_};
  Tokens tokens_{site_.store};
  Runtimes runtimes_{{workers_, jail_, storage_}, site_.config};
  JobRunner runner_;
  Jobs jobs_{site_, runner_, images_, inputs_, runtimes_};
};

}  // namespace bulkhead
