/** How a database spells the few things that SQLite and Postgres spell differently. */
export interface Dialect {
  /** A primary key that the database numbers, upwards. */
  readonly serial: string;
  /** Ends a table that is kept in the order of its primary key. */
  readonly clustered: string;
  /** `table` has a row for each label in `runs.labels`, and `value` is the value of its row `entry`, as text. */
  readonly labels: { readonly table: string; readonly value: string };
}

/** The ledger's format is the number of these that it has had. A released one is never edited: add another. */
export const MIGRATIONS: readonly ((dialect: Dialect) => string)[] = [
  ({ serial, clustered }) => `
    CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) ${clustered};

    CREATE TABLE runs (
      n ${serial}, id TEXT NOT NULL UNIQUE, agent TEXT NOT NULL, thread TEXT NOT NULL, parent TEXT, root TEXT NOT NULL,
      door TEXT NOT NULL, policy TEXT NOT NULL, state TEXT NOT NULL, started BIGINT NOT NULL, ended BIGINT,
      active BIGINT NOT NULL, alive BIGINT NOT NULL, lease BIGINT NOT NULL, clock BIGINT NOT NULL,
      awaits BIGINT NOT NULL DEFAULT 0, seq BIGINT NOT NULL DEFAULT 0, head TEXT NOT NULL DEFAULT '',
      steps BIGINT NOT NULL DEFAULT 0, refused BIGINT NOT NULL DEFAULT 0, tokens BIGINT NOT NULL DEFAULT 0,
      usd BIGINT NOT NULL DEFAULT 0, children BIGINT NOT NULL DEFAULT 0, unsettled BIGINT NOT NULL DEFAULT 0,
      revision TEXT NOT NULL, noted TEXT NOT NULL DEFAULT '',
      topology TEXT, grounds TEXT, process TEXT, labels TEXT NOT NULL, details TEXT NOT NULL
    );
    CREATE INDEX runs_of_agent ON runs (agent, n);
    CREATE INDEX runs_of_thread ON runs (thread, n);
    CREATE INDEX runs_of_parent ON runs (parent) WHERE parent IS NOT NULL;
    CREATE INDEX runs_running ON runs (n) WHERE state = 'running';
    CREATE INDEX runs_by_end ON runs (ended, n) WHERE ended IS NOT NULL;
    CREATE INDEX runs_awaiting ON runs (root) WHERE awaits > 0;
    CREATE TABLE contexts (run TEXT PRIMARY KEY, context TEXT NOT NULL);

    CREATE TABLE records (
      id ${serial}, run TEXT NOT NULL, seq BIGINT NOT NULL, at BIGINT NOT NULL, name TEXT, refused INTEGER NOT NULL,
      body TEXT NOT NULL, hash TEXT NOT NULL
    );
    CREATE UNIQUE INDEX records_of_run ON records (run, seq);
    CREATE INDEX records_refused ON records (id) WHERE refused = 1;
    CREATE TABLE seals (
      agent TEXT NOT NULL, n BIGINT NOT NULL, run TEXT NOT NULL, seq BIGINT NOT NULL, head TEXT NOT NULL,
      hash TEXT NOT NULL, bridge TEXT, PRIMARY KEY (agent, n)
    ) ${clustered};
    CREATE INDEX seals_of_run ON seals (run);
    CREATE TABLE events (id ${serial}, at BIGINT NOT NULL, agent TEXT, author TEXT, body TEXT NOT NULL);
    CREATE INDEX events_by_operators ON events (id) WHERE author IS NOT NULL;
    CREATE TABLE keys (
      n ${serial}, id TEXT NOT NULL UNIQUE, hash TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, role TEXT NOT NULL,
      name TEXT NOT NULL, parent TEXT, at BIGINT NOT NULL, author TEXT NOT NULL, expires BIGINT, revoked BIGINT
    );

    CREATE TABLE contents (run TEXT NOT NULL, id TEXT NOT NULL, at BIGINT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (run, id));
    CREATE INDEX contents_by_age ON contents (at);
    CREATE TABLE spans (
      run TEXT NOT NULL, place BIGINT NOT NULL, source TEXT NOT NULL, n BIGINT NOT NULL, at BIGINT NOT NULL,
      body TEXT NOT NULL, PRIMARY KEY (run, place)
    ) ${clustered};
    CREATE UNIQUE INDEX spans_of_source ON spans (run, source, n);
    CREATE TABLE topologies (
      agent TEXT NOT NULL, digest TEXT NOT NULL, seen BIGINT NOT NULL, graph TEXT NOT NULL, PRIMARY KEY (agent, digest)
    );
    CREATE TABLE connections (
      agent TEXT NOT NULL, instance TEXT NOT NULL, since BIGINT NOT NULL, seen BIGINT NOT NULL, gone INTEGER NOT NULL,
      body TEXT NOT NULL, PRIMARY KEY (agent, instance)
    ) ${clustered};

    CREATE TABLE sinks (
      topic TEXT NOT NULL, agent TEXT NOT NULL, sink TEXT NOT NULL, seen BIGINT NOT NULL, PRIMARY KEY (topic, agent, sink)
    ) ${clustered};
    CREATE TABLE outbox (
      n ${serial}, sink TEXT NOT NULL, id TEXT NOT NULL, agent TEXT NOT NULL, at BIGINT NOT NULL, due BIGINT NOT NULL,
      tries BIGINT NOT NULL, body TEXT NOT NULL, UNIQUE (sink, id)
    );
    CREATE INDEX outbox_of_sink ON outbox (sink, n);

    CREATE TABLE latches (
      target TEXT NOT NULL, agent TEXT NOT NULL, cause TEXT NOT NULL, level TEXT NOT NULL, rule TEXT,
      reason TEXT NOT NULL, at BIGINT NOT NULL, author TEXT, orders TEXT, PRIMARY KEY (target, agent, cause)
    ) ${clustered};
    CREATE TABLE grants (
      agent TEXT NOT NULL, tool TEXT NOT NULL, covers TEXT NOT NULL, n BIGINT NOT NULL, state TEXT NOT NULL,
      expires BIGINT, at BIGINT NOT NULL, author TEXT NOT NULL, reason TEXT, PRIMARY KEY (agent, tool, covers)
    ) ${clustered};

    CREATE TABLE totals (
      id TEXT PRIMARY KEY, budget TEXT NOT NULL, measure TEXT NOT NULL, target TEXT NOT NULL, agent TEXT, grp TEXT NOT NULL,
      views TEXT NOT NULL, spent DOUBLE PRECISION NOT NULL, reserved DOUBLE PRECISION NOT NULL,
      topped DOUBLE PRECISION NOT NULL, marked BIGINT NOT NULL, exhausted INTEGER NOT NULL, warned INTEGER NOT NULL,
      at BIGINT NOT NULL
    ) ${clustered};
    CREATE INDEX totals_of_target ON totals (target);
    CREATE INDEX totals_of_agent ON totals (agent);
    CREATE TABLE marks (
      total TEXT NOT NULL, ends BIGINT NOT NULL, spent DOUBLE PRECISION NOT NULL, topped DOUBLE PRECISION NOT NULL,
      PRIMARY KEY (total, ends)
    ) ${clustered};
    CREATE INDEX marks_by_age ON marks (ends) WHERE spent > 0;
    CREATE TABLE pending (
      run TEXT NOT NULL, seq BIGINT NOT NULL, call_id TEXT, body TEXT NOT NULL, PRIMARY KEY (run, seq)
    ) ${clustered};
    CREATE INDEX pending_calls ON pending (run, call_id) WHERE call_id IS NOT NULL;

    CREATE TABLE effects (
      n ${serial}, id TEXT NOT NULL UNIQUE, sameness TEXT NOT NULL, agent TEXT NOT NULL, thread TEXT NOT NULL,
      run TEXT NOT NULL, tool TEXT NOT NULL, state TEXT NOT NULL, at BIGINT NOT NULL, checkpoint TEXT,
      abandoned INTEGER NOT NULL DEFAULT 0, result TEXT
    );
    CREATE INDEX effects_alike ON effects (sameness, n);
    CREATE INDEX effects_by_age ON effects (at) WHERE result IS NOT NULL;
    CREATE INDEX effects_unknown ON effects (n) WHERE state = 'unknown';
    CREATE INDEX effects_of_thread ON effects (thread, abandoned);

    CREATE TABLE reviews (
      n ${serial}, id TEXT NOT NULL UNIQUE, binding TEXT NOT NULL, agent TEXT NOT NULL, thread TEXT NOT NULL,
      run TEXT NOT NULL, scope TEXT NOT NULL, name TEXT NOT NULL, node TEXT, policy TEXT NOT NULL, grounds TEXT NOT NULL,
      published TEXT NOT NULL DEFAULT '', topology TEXT NOT NULL DEFAULT '', recall TEXT, precedent TEXT, moment TEXT,
      content TEXT NOT NULL, state TEXT NOT NULL, at BIGINT NOT NULL, expires BIGINT NOT NULL, author TEXT, note TEXT
    );
    CREATE INDEX reviews_alike ON reviews (binding, n);
    CREATE INDEX reviews_of_action ON reviews (agent, name, n);
    CREATE INDEX reviews_open ON reviews (expires) WHERE state IN ('pending', 'approved');
    CREATE INDEX reviews_by_age ON reviews (at) WHERE content <> 'null';
    CREATE INDEX reviews_of_thread ON reviews (thread, state);

    CREATE TABLE examples (
      n ${serial}, id TEXT NOT NULL UNIQUE, topic TEXT NOT NULL, agent TEXT NOT NULL, node TEXT, scope TEXT NOT NULL,
      name TEXT NOT NULL, rule TEXT NOT NULL, approved INTEGER NOT NULL, content TEXT NOT NULL, recall TEXT NOT NULL,
      author TEXT NOT NULL, note TEXT, at BIGINT NOT NULL
    );
    CREATE INDEX examples_of_topic ON examples (topic, n);

    CREATE TABLE policies (n ${serial}, name TEXT NOT NULL UNIQUE, latest BIGINT NOT NULL, grp TEXT, mandatory TEXT);
    CREATE TABLE policy_versions (
      name TEXT NOT NULL, version BIGINT NOT NULL, digest TEXT NOT NULL, author TEXT NOT NULL, note TEXT,
      at BIGINT NOT NULL, terms TEXT NOT NULL, text TEXT NOT NULL, PRIMARY KEY (name, version)
    );
    CREATE TABLE assignments (
      agent TEXT NOT NULL, node TEXT NOT NULL, revision BIGINT NOT NULL, body TEXT NOT NULL, author TEXT NOT NULL,
      at BIGINT NOT NULL, PRIMARY KEY (agent, node)
    ) ${clustered};
    CREATE TABLE predicates (
      agent TEXT NOT NULL, name TEXT NOT NULL, version TEXT NOT NULL, description TEXT, seen BIGINT NOT NULL,
      PRIMARY KEY (agent, name, version)
    ) ${clustered};

    CREATE TABLE called (place TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY (place, name)) ${clustered};
    CREATE TABLE said (n ${serial}, place TEXT NOT NULL, digest TEXT NOT NULL, tokens TEXT NOT NULL, UNIQUE (place, digest));
    CREATE TABLE windows (
      place TEXT PRIMARY KEY, agent TEXT NOT NULL, thread TEXT NOT NULL, forgotten INTEGER NOT NULL,
      resets BIGINT NOT NULL, found INTEGER NOT NULL, steps TEXT NOT NULL
    );
    CREATE INDEX windows_of_thread ON windows (thread);
    CREATE TABLE resets (target TEXT PRIMARY KEY, n BIGINT NOT NULL) ${clustered};
    CREATE TABLE receipts (id TEXT PRIMARY KEY, at BIGINT NOT NULL, answer TEXT NOT NULL);
    CREATE INDEX receipts_by_age ON receipts (at);
  `,
  ({ clustered, labels }) => `
    -- An assignment's node was a name at any depth, and is now a path. Two steps keep the keys distinct meanwhile.
    UPDATE assignments SET node = '*:' || node WHERE node LIKE '*:%';
    UPDATE assignments SET node = '*:' || node WHERE node <> '' AND node NOT LIKE '*:%';

    ALTER TABLE windows ADD COLUMN run TEXT;
    ALTER TABLE windows ADD COLUMN failed INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE windows ADD COLUMN stops TEXT;
    ALTER TABLE windows ADD COLUMN inputs TEXT;
    ALTER TABLE windows ADD COLUMN above TEXT;
    CREATE INDEX windows_below ON windows (above) WHERE above IS NOT NULL;
    ALTER TABLE runs ADD COLUMN restarts TEXT;
    ALTER TABLE runs ADD COLUMN inexact TEXT;
    ALTER TABLE totals ADD COLUMN estimated BIGINT;
    CREATE INDEX said_of_place ON said (place, n);
    CREATE INDEX events_of_rollbacks ON events (id) WHERE body LIKE '{"type":"rollback"%';

    ALTER TABLE latches ADD COLUMN since BIGINT;
    ALTER TABLE runs ADD COLUMN dismissed BIGINT;
    CREATE INDEX runs_unconfirmed ON runs (n) WHERE state = 'lost' OR details LIKE '%"verified":false%';

    ALTER TABLE keys ADD COLUMN successor TEXT;
    ALTER TABLE keys ADD COLUMN lifetime BIGINT;
    ALTER TABLE keys ADD COLUMN refused BIGINT;
    ALTER TABLE keys ADD COLUMN note TEXT;
    CREATE INDEX keys_of_name ON keys (name);

    CREATE TABLE notes (
      agent TEXT NOT NULL, conversation TEXT NOT NULL, place TEXT NOT NULL, run TEXT NOT NULL, text TEXT NOT NULL,
      PRIMARY KEY (agent, conversation, place)
    );
    CREATE INDEX notes_of_run ON notes (run);

    -- The labels of each run and of the runs above it, as targets.
    CREATE TABLE run_labels (label TEXT NOT NULL, run TEXT NOT NULL, PRIMARY KEY (label, run)) ${clustered};
    CREATE INDEX run_labels_of_run ON run_labels (run);
    INSERT INTO run_labels (label, run)
      SELECT DISTINCT 'label:' || entry.key || '=' || ${labels.value}, runs.id FROM runs, ${labels.table} AS entry
      WHERE length(entry.key) <= 200;
    UPDATE contexts SET context = '{"labels":' || (SELECT labels FROM runs WHERE id = run) || ',' || substr(context, 2)
      WHERE run IN (SELECT id FROM runs WHERE labels <> '{}' AND (state IN ('running', 'lost') OR process IS NULL));

    -- A grant was an agent's, and can now be a label's.
    CREATE TABLE target_grants (
      target TEXT NOT NULL, agent TEXT NOT NULL, tool TEXT NOT NULL, covers TEXT NOT NULL, n BIGINT NOT NULL,
      state TEXT NOT NULL, expires BIGINT, at BIGINT NOT NULL, author TEXT NOT NULL, reason TEXT,
      PRIMARY KEY (target, agent, tool, covers)
    ) ${clustered};
    INSERT INTO target_grants SELECT 'agent:' || agent, agent, tool, covers, n, state, expires, at, author, reason FROM grants;
    DROP TABLE grants;
    ALTER TABLE target_grants RENAME TO grants;

    ALTER TABLE reviews ADD COLUMN labels TEXT;
    ALTER TABLE reviews ADD COLUMN via TEXT;
    ALTER TABLE reviews ADD COLUMN edited TEXT;
    ALTER TABLE reviews ADD COLUMN edited_binding TEXT;
    ALTER TABLE reviews ADD COLUMN durable INTEGER;
    ALTER TABLE reviews ADD COLUMN superseded INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE reviews ADD COLUMN told TEXT;
    ALTER TABLE reviews ADD COLUMN void_reason TEXT;
    UPDATE reviews SET labels = (SELECT labels FROM runs WHERE runs.id = reviews.run);
    DROP INDEX reviews_alike;
  `,
];
