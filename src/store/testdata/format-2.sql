-- A database of format 2 with a row in every table. Every later version must open it whole.
PRAGMA application_id = 1112229956;
PRAGMA user_version = 2;

BEGIN TRANSACTION;
CREATE TABLE artifacts (
  tenant TEXT NOT NULL,
  job INTEGER NOT NULL,
  path TEXT NOT NULL,
  size INTEGER NOT NULL,
  sha256 TEXT NOT NULL,
  PRIMARY KEY (tenant, job, path)
) STRICT, WITHOUT ROWID;
INSERT INTO "artifacts" VALUES('acme',1,'out/report.csv',412,'abc');
CREATE TABLE audit (
  sequence INTEGER PRIMARY KEY,
  time INTEGER NOT NULL,
  event TEXT NOT NULL,
  tenant TEXT NOT NULL,
  actor TEXT NOT NULL,
  job TEXT NOT NULL,
  detail TEXT NOT NULL
) STRICT;
INSERT INTO "audit" VALUES(1,1700000000000,'accepted','acme','token t1','done','');
CREATE TABLE images (
  name TEXT PRIMARY KEY,
  digest TEXT NOT NULL,
  size INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO "images" VALUES('base','sha256:i',30);
CREATE TABLE inputs (
  tenant TEXT NOT NULL,
  archive_digest TEXT NOT NULL,
  content_digest TEXT NOT NULL,
  size INTEGER NOT NULL, last_used INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (tenant, archive_digest)
) STRICT, WITHOUT ROWID;
INSERT INTO "inputs" VALUES('acme','sha256:a','sha256:c',10,1700000000000);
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
, finished_at INTEGER NOT NULL DEFAULT 0, size INTEGER NOT NULL DEFAULT 0) STRICT;
INSERT INTO "jobs" VALUES(1,'acme','done','finished',2,'run1','sha256:i','key','hash','"s1"','"p1"','"r1"',1700000000000,420);
INSERT INTO "jobs" VALUES(2,'acme','open','quarantined',1,'run2','sha256:i','','','"s2"','"p2"','"r2"',0,0);
CREATE TABLE labels (
  tenant TEXT NOT NULL,
  job INTEGER NOT NULL,
  name TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (tenant, job, name)
) STRICT, WITHOUT ROWID;
INSERT INTO "labels" VALUES('acme',1,'ticket','42');
CREATE TABLE layers (
  tenant TEXT NOT NULL,
  cache_key TEXT NOT NULL,
  folder TEXT NOT NULL,
  size INTEGER NOT NULL,
  last_used INTEGER NOT NULL,
  input TEXT NOT NULL,
  PRIMARY KEY (tenant, cache_key)
) STRICT, WITHOUT ROWID;
INSERT INTO "layers" VALUES('acme','cachekey','folder',20,1700000000000,'');
CREATE TABLE sessions (
  tenant TEXT NOT NULL,
  id TEXT NOT NULL,
  state TEXT NOT NULL,
  PRIMARY KEY (tenant, id)
) STRICT;
INSERT INTO sessions VALUES('acme','s1','{}');
CREATE TABLE stored (
  tenant TEXT PRIMARY KEY,
  bytes INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO "stored" VALUES('acme',430);
CREATE TABLE tenants (
  name TEXT PRIMARY KEY,
  policy TEXT NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO "tenants" VALUES('acme','{"weight":2}');
CREATE TABLE tokens (
  id TEXT PRIMARY KEY,
  tenant TEXT NOT NULL,
  hash TEXT NOT NULL UNIQUE
, is_operator INTEGER NOT NULL DEFAULT 0) STRICT, WITHOUT ROWID;
INSERT INTO "tokens" VALUES('t1','acme','tokenhash',1);
CREATE UNIQUE INDEX jobs_by_id ON jobs (tenant, id);
CREATE UNIQUE INDEX jobs_by_key ON jobs (tenant, idempotency_key) WHERE idempotency_key != '';
CREATE INDEX jobs_by_state ON jobs (state, tenant);
CREATE INDEX labels_by_value ON labels (tenant, name, value, job);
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
COMMIT;
