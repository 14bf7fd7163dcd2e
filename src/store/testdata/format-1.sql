-- A database of format 1 with a row in every table. Every later version must open it whole.
PRAGMA application_id = 1112229956;
PRAGMA user_version = 1;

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

INSERT INTO jobs VALUES
  (1, 'acme', 'done', 'finished', 2, 'run1', 'sha256:i', 'key', 'hash', '"s1"', '"p1"', '"r1"'),
  (2, 'acme', 'open', 'quarantined', 1, 'run2', 'sha256:i', '', '', '"s2"', '"p2"', '"r2"');
INSERT INTO labels VALUES ('acme', 1, 'ticket', '42');
INSERT INTO artifacts VALUES ('acme', 1, 'out/report.csv', 412, 'abc');
INSERT INTO inputs VALUES ('acme', 'sha256:a', 'sha256:c', 10);
INSERT INTO layers VALUES ('acme', 'cachekey', 'folder', 20, 1700000000000, '');
INSERT INTO images VALUES ('base', 'sha256:i', 30);
INSERT INTO tokens VALUES ('t1', 'acme', 'tokenhash');
