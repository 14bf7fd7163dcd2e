#pragma once

#include <array>
#include <string_view>

namespace bulkhead {

// The tables of bulkhead.db, as the scripts that Migrate runs. Never edit one that has been
// released: add another, and a fixture of the new format in testdata/.
//
// Each index on `jobs` is one more page in a job's commits, so jobs_by_state serves every list.
// The columns that lists read come before the large ones, so that lists skip those pages.
//
// A job's sequence is at least the Unix microsecond of its insertion. Lists give it out as a
// cursor, and a counter would tell a tenant how many jobs the others have run.
inline constexpr std::array<std::string_view, 2> kMigrations{R"sql(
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
)sql",
                                                             R"sql(
-- What an earlier format holds counts as finished or used now, so that an upgrade expires nothing.
ALTER TABLE jobs ADD COLUMN finished_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN size INTEGER NOT NULL DEFAULT 0;
ALTER TABLE inputs ADD COLUMN last_used INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tokens ADD COLUMN is_operator INTEGER NOT NULL DEFAULT 0;
UPDATE inputs SET last_used = unixepoch() * 1000;
UPDATE jobs SET
  finished_at = unixepoch() * 1000,
  size = length(spec) + length(result)
    + (SELECT coalesce(sum(size), 0) FROM artifacts WHERE tenant = jobs.tenant AND job = sequence)
    + CASE WHEN json_valid(summary) THEN coalesce(
        (summary ->> '$.logs.stdout_bytes') + (summary ->> '$.logs.stderr_bytes')
        + (summary ->> '$.logs.prepare_bytes') - (summary ->> '$.logs.dropped_bytes'), 0) ELSE 0 END
  WHERE state = 'finished';

-- The sizes of each tenant's jobs and inputs, added up.
CREATE TABLE stored (
  tenant TEXT PRIMARY KEY,
  bytes INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO stored SELECT tenant, sum(size)
  FROM (SELECT tenant, size FROM jobs UNION ALL SELECT tenant, size FROM inputs) GROUP BY tenant;
CREATE TRIGGER job_resized AFTER UPDATE OF size ON jobs WHEN new.size != old.size BEGIN
  INSERT INTO stored VALUES (new.tenant, new.size - old.size)
    ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER job_deleted AFTER DELETE ON jobs BEGIN
  UPDATE stored SET bytes = bytes - old.size WHERE tenant = old.tenant;
END;
CREATE TRIGGER input_added AFTER INSERT ON inputs BEGIN
  INSERT INTO stored VALUES (new.tenant, new.size)
    ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER input_deleted AFTER DELETE ON inputs BEGIN
  UPDATE stored SET bytes = bytes - old.size WHERE tenant = old.tenant;
END;

CREATE TABLE tenants (
  name TEXT PRIMARY KEY,
  policy TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE sessions (
  tenant TEXT NOT NULL,
  id TEXT NOT NULL,
  state TEXT NOT NULL,
  PRIMARY KEY (tenant, id)
) STRICT;

CREATE TABLE audit (
  sequence INTEGER PRIMARY KEY,
  time INTEGER NOT NULL,
  event TEXT NOT NULL,
  tenant TEXT NOT NULL,
  actor TEXT NOT NULL,
  job TEXT NOT NULL,
  detail TEXT NOT NULL
) STRICT;
)sql"};

}  // namespace bulkhead
