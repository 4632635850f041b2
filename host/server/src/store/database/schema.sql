-- The tables of `Model`, as JSON.
CREATE TABLE records (
  kind TEXT NOT NULL,
  name TEXT NOT NULL,
  body TEXT NOT NULL,
  PRIMARY KEY (kind, name)
) STRICT, WITHOUT ROWID;

-- `ended` and `summary` are null while the job is live.
CREATE TABLE jobs (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL UNIQUE,
  revision INTEGER NOT NULL,
  ended INTEGER,
  summary TEXT,
  record TEXT NOT NULL
) STRICT;
CREATE INDEX jobs_by_end ON jobs (ended);

-- Of live jobs. A task without a row has been pending since its job's submission,
-- except that an open job has a row for each of its tasks.
CREATE TABLE tasks (
  job INTEGER NOT NULL,
  "group" INTEGER NOT NULL,
  "index" INTEGER NOT NULL,
  body TEXT NOT NULL,
  PRIMARY KEY (job, "group", "index")
) STRICT, WITHOUT ROWID;

-- AUTOINCREMENT remembers the highest id after its row is pruned.
CREATE TABLE events (id INTEGER PRIMARY KEY AUTOINCREMENT, at INTEGER NOT NULL, body TEXT NOT NULL) STRICT;
CREATE TABLE audit (id INTEGER PRIMARY KEY AUTOINCREMENT, at INTEGER NOT NULL, body TEXT NOT NULL) STRICT;
