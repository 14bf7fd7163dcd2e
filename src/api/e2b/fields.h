// Reads a request's JSON. What is absent or null is at its default, as in protobuf.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/job_spec.h"

namespace bulkhead::api::e2b {

// A field of the wrong type gives the default too, and `status` then names the first such one.
// It keeps the document alive, and so do its children.
class Fields {
 public:
  // An empty text is an empty object.
  static Result<Fields> Parse(std::string_view text);
  explicit Fields(json::object object);

  bool Has(std::string_view name) const { return Find(name) != nullptr; }
  std::string Text(std::string_view name) const;
  std::optional<bool> Flag(std::string_view name) const;
  std::optional<uint64_t> Number(std::string_view name, uint64_t least, uint64_t most) const;
  std::vector<std::string> Texts(std::string_view name) const;
  Variables Pairs(std::string_view name) const;
  Fields Child(std::string_view name) const;
  // Any other field that is not empty asks for something that would not be done.
  void SupportOnly(std::initializer_list<std::string_view> names) const;
  // Frees the whole document, before a long wait. Then only `status` may be used, of any part of
  // it.
  void Discard() const { document_->root = json::object(); }

  const json::object& object() const { return *object_; }
  Result<> status() const { return document_->status; }

 private:
  struct Document {
    json::object root;
    json::object empty;
    Result<> status;
  };

  const json::value* Find(std::string_view name) const;
  void Refuse(std::string_view name, std::string_view why) const;

  std::shared_ptr<Document> document_;
  const json::object* object_;
  std::string prefix_;
};

}  // namespace bulkhead::api::e2b
