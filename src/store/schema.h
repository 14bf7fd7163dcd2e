#pragma once

#include <array>
#include <string_view>

namespace bulkhead {

// The tables of bulkhead.db, as the scripts that Migrate runs. Never edit one that has been
// released: add another, and a fixture of the new format in testdata/.
//
// Each index on `jobs` is one more page in a job's commits, so jobs_by_state serves every list.
// Within a row the large columns come last, so that reading the others skips their pages.
inline constexpr std::array<std::string_view, 1> kMigrations{R"sql(
CREATE TABLE jobs (
  sequence INTEGER PRIMARY KEY,
  tenant TEXT NOT NULL,
  id TEXT NOT NULL,
  state TEXT NOT NULL,
  generation INTEGER NOT NULL,
  instance TEXT NOT NULL,
  image_digest TEXT NOT NULL,
  idempotency_key TEXT NOT NULL,
  request_hash TEXT NOT NULL,
  summary TEXT NOT NULL,
  spec TEXT NOT NULL,
  result TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX jobs_by_id ON jobs (tenant, id);
CREATE UNIQUE INDEX jobs_by_key ON jobs (tenant, idempotency_key) WHERE idempotency_key != '';
CREATE INDEX jobs_by_state ON jobs (state, tenant);

CREATE TABLE labels (
  tenant TEXT NOT NULL,
  job INTEGER NOT NULL,
  name TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (tenant, job, name)
) STRICT, WITHOUT ROWID;
CREATE INDEX labels_by_value ON labels (tenant, name, value, job);

CREATE TABLE artifacts (
  tenant TEXT NOT NULL,
  job INTEGER NOT NULL,
  path TEXT NOT NULL,
  size INTEGER NOT NULL,
  sha256 TEXT NOT NULL,
  PRIMARY KEY (tenant, job, path)
) STRICT, WITHOUT ROWID;

CREATE TABLE inputs (
  tenant TEXT NOT NULL,
  archive_digest TEXT NOT NULL,
  content_digest TEXT NOT NULL,
  size INTEGER NOT NULL,
  PRIMARY KEY (tenant, archive_digest)
) STRICT, WITHOUT ROWID;

CREATE TABLE layers (
  tenant TEXT NOT NULL,
  cache_key TEXT NOT NULL,
  folder TEXT NOT NULL,
  size INTEGER NOT NULL,
  last_used INTEGER NOT NULL,
  input TEXT NOT NULL,
  PRIMARY KEY (tenant, cache_key)
) STRICT, WITHOUT ROWID;

CREATE TABLE images (
  name TEXT PRIMARY KEY,
  digest TEXT NOT NULL,
  size INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE tokens (
  id TEXT PRIMARY KEY,
  tenant TEXT NOT NULL,
  hash TEXT NOT NULL UNIQUE
) STRICT, WITHOUT ROWID;
)sql"};

}  // namespace bulkhead
