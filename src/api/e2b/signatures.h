// Signed URLs. They name no sandbox, so finding theirs is a search that any stranger can ask for.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/clock.h"

struct evp_md_ctx_st;

namespace bulkhead::api::e2b {

// In constant time. An empty secret matches nothing.
bool IsSecret(std::string_view secret, std::string_view offered);

struct SignedUrl {
  std::string_view path;
  std::string_view operation;  // "read" or "write".
  std::string_view user;
  std::string_view expiration;  // May be empty.
  std::string_view signature;
};

// Hashes the path once, however many tokens are tried.
class SignatureCheck {
 public:
  explicit SignatureCheck(const SignedUrl& url);
  bool IsBy(std::string_view token) const;

 private:
  using Context = std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)>;

  Context start_;
  Context trial_;
  std::string ending_;
  std::string digest_;
};

// Searches that find nothing get a hundredth of the time for each address, and a tenth in all.
class SearchBudget {
 public:
  bool Allows(const std::string& peer, Clock::time_point now) const;
  void ChargeMiss(const std::string& peer, Clock::duration spent, Clock::time_point now);

 private:
  // When the misses so far will have been paid for.
  Clock::time_point all_;
  std::map<std::string, Clock::time_point> peers_;
};

}  // namespace bulkhead::api::e2b
