"""The format of release 0.1.0."""

SQL = """
CREATE TABLE images (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uid TEXT NOT NULL,
    kind TEXT NOT NULL,
    study TEXT NOT NULL,
    patient TEXT,
    origin TEXT NOT NULL,
    source TEXT NOT NULL,
    received_at REAL NOT NULL,
    spooled TEXT,
    status TEXT NOT NULL,
    reason TEXT,
    header TEXT,
    route TEXT,
    model TEXT,
    rank INTEGER,
    asked INTEGER NOT NULL DEFAULT 0,
    archived INTEGER NOT NULL DEFAULT 0,
    appeal TEXT,
    result TEXT
);
CREATE INDEX images_uid ON images (uid);
CREATE INDEX images_study ON images (study);
CREATE INDEX images_patient ON images (patient);
CREATE INDEX images_model ON images (model) WHERE status = 'analysed';
CREATE INDEX images_rank ON images (rank);
CREATE INDEX images_status ON images (status, received_at);
CREATE INDEX images_spooled ON images (spooled) WHERE spooled IS NOT NULL;
CREATE INDEX images_checked ON images (received_at) WHERE result IS NOT NULL;
CREATE INDEX images_accession ON images (json_extract(header, '$.accession_number')) WHERE json_valid(header);
CREATE TABLE files (
    path TEXT PRIMARY KEY,
    stamp TEXT NOT NULL,
    image INTEGER NOT NULL REFERENCES images ON DELETE CASCADE
);
CREATE INDEX files_image ON files (image);
CREATE TABLE trash (name TEXT PRIMARY KEY);
CREATE TRIGGER images_trash AFTER DELETE ON images WHEN old.spooled IS NOT NULL
    BEGIN INSERT OR IGNORE INTO trash VALUES (old.spooled); END;
CREATE TABLE analyses (
    image INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE,
    content BLOB NOT NULL
);
CREATE TABLE vectors (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    image INTEGER NOT NULL UNIQUE REFERENCES images ON DELETE CASCADE,
    model TEXT NOT NULL,
    owner TEXT NOT NULL,
    vector BLOB NOT NULL
);
CREATE TABLE likenesses (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    image INTEGER NOT NULL UNIQUE REFERENCES analyses ON DELETE CASCADE,
    model TEXT NOT NULL,
    owner TEXT NOT NULL,
    vector BLOB NOT NULL
);
CREATE TABLE scores (
    image INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE,
    station TEXT NOT NULL,
    score REAL NOT NULL,
    decoy REAL,
    similarity REAL NOT NULL
);
CREATE INDEX scores_renewed ON scores (image) WHERE decoy IS NULL;
CREATE TABLE awaited (uid TEXT PRIMARY KEY, until REAL NOT NULL);
CREATE TABLE rejected (uid TEXT PRIMARY KEY);
CREATE TABLE studies (
    uid TEXT PRIMARY KEY,
    accession TEXT NOT NULL,
    patient TEXT NOT NULL,
    source TEXT NOT NULL,
    state TEXT NOT NULL,
    reason TEXT,
    revision INTEGER NOT NULL DEFAULT 0,
    first_at REAL NOT NULL,
    last_at REAL NOT NULL,
    due_at REAL NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    priors_error TEXT,
    priors_attempts INTEGER NOT NULL DEFAULT 0,
    priors_due_at REAL,
    held INTEGER NOT NULL DEFAULT 0,
    composed INTEGER NOT NULL DEFAULT -1
);
CREATE INDEX studies_state ON studies (state, last_at);
CREATE INDEX studies_last ON studies (last_at);
CREATE INDEX studies_accession ON studies (accession);
CREATE INDEX studies_patient ON studies (patient);
CREATE INDEX studies_priors ON studies (priors_due_at) WHERE priors_due_at IS NOT NULL;
CREATE TABLE results (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uid TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL DEFAULT 'report',
    series TEXT NOT NULL,
    study TEXT NOT NULL REFERENCES studies ON DELETE CASCADE,
    patient TEXT NOT NULL,
    outcome TEXT NOT NULL,
    description TEXT NOT NULL,
    created_at REAL NOT NULL,
    current INTEGER NOT NULL DEFAULT 1,
    content BLOB NOT NULL
);
CREATE INDEX results_study ON results (study);
CREATE INDEX results_patient ON results (patient);
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    destination TEXT NOT NULL,
    result INTEGER REFERENCES results ON DELETE CASCADE,
    image INTEGER REFERENCES images ON DELETE CASCADE,
    message TEXT,
    state TEXT NOT NULL DEFAULT 'waiting',
    offered INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    receipt TEXT,
    created_at REAL NOT NULL,
    due_at REAL NOT NULL DEFAULT 0,
    sent_at REAL
);
CREATE INDEX outbox_open ON outbox (destination, due_at) WHERE state != 'sent';
CREATE INDEX outbox_result ON outbox (result);
CREATE INDEX outbox_image ON outbox (image);
CREATE TABLE alerts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    number INTEGER NOT NULL,
    image INTEGER NOT NULL REFERENCES images ON DELETE CASCADE,
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    reason TEXT NOT NULL,
    station TEXT NOT NULL,
    opened_at REAL NOT NULL,
    told INTEGER NOT NULL DEFAULT 0,
    closed_at REAL,
    reviewer TEXT,
    note TEXT
);
CREATE INDEX alerts_image ON alerts (image);
CREATE INDEX alerts_number ON alerts (number);
CREATE INDEX alerts_state ON alerts (state, told);
CREATE INDEX alerts_listed ON alerts (state, number);
CREATE INDEX alerts_kind ON alerts (state, kind, number);
CREATE INDEX alerts_station ON alerts (station, opened_at);
CREATE TABLE reports (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest TEXT NOT NULL UNIQUE,
    origin TEXT NOT NULL,
    received_at REAL NOT NULL,
    image INTEGER REFERENCES images ON DELETE CASCADE,
    content TEXT NOT NULL
);
CREATE INDEX reports_image ON reports (image, received_at);
CREATE TABLE report_patients (
    report INTEGER NOT NULL REFERENCES reports ON DELETE CASCADE,
    patient TEXT NOT NULL,
    pending INTEGER NOT NULL DEFAULT 1,
    PRIMARY KEY (report, patient)
);
CREATE INDEX report_patients_patient ON report_patients (patient);
CREATE INDEX report_patients_pending ON report_patients (pending) WHERE pending;
CREATE TABLE readings (
    image INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE,
    basis TEXT NOT NULL,
    doubt REAL,
    content TEXT NOT NULL
);
CREATE TABLE stations (name TEXT PRIMARY KEY, model BLOB NOT NULL);
CREATE TABLE imprints (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    image INTEGER NOT NULL UNIQUE REFERENCES images ON DELETE CASCADE,
    station TEXT NOT NULL,
    acquired REAL,
    content BLOB NOT NULL
);
CREATE INDEX imprints_station ON imprints (station);
CREATE TABLE faults (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    station TEXT NOT NULL,
    image INTEGER UNIQUE REFERENCES images ON DELETE SET NULL,
    family TEXT NOT NULL,
    reason TEXT NOT NULL,
    places TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'open',
    present INTEGER NOT NULL DEFAULT 1
);
CREATE TABLE questions (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, fitted_at REAL NOT NULL);
CREATE TABLE labels (
    question INTEGER NOT NULL REFERENCES questions ON DELETE CASCADE,
    image INTEGER NOT NULL REFERENCES images ON DELETE CASCADE,
    answer INTEGER NOT NULL,
    box TEXT
);
CREATE INDEX labels_question ON labels (question);
CREATE INDEX labels_image ON labels (image);
CREATE TABLE tallies (name TEXT PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID;
CREATE VIEW tallying (name, change) AS SELECT '', 0;
CREATE TRIGGER tally INSTEAD OF INSERT ON tallying WHEN new.change != 0
    BEGIN INSERT INTO tallies VALUES (new.name, new.change) ON CONFLICT DO UPDATE SET count = count + new.change; END;
CREATE TRIGGER studies_added AFTER INSERT ON studies BEGIN INSERT INTO tallying VALUES (new.state, 1); END;
CREATE TRIGGER studies_gone AFTER DELETE ON studies BEGIN INSERT INTO tallying VALUES (old.state, -1); END;
CREATE TRIGGER studies_moved AFTER UPDATE OF state ON studies WHEN old.state != new.state
    BEGIN INSERT INTO tallying VALUES (old.state, -1), (new.state, 1); END;
CREATE TRIGGER images_added AFTER INSERT ON images BEGIN INSERT INTO tallying VALUES
    ('films', new.status = 'analysed'), ('checked', new.rank NOTNULL AND new.result NOTNULL); END;
CREATE TRIGGER images_gone AFTER DELETE ON images BEGIN INSERT INTO tallying VALUES
    ('films', -(old.status = 'analysed')), ('checked', -(old.rank NOTNULL AND old.result NOTNULL)); END;
CREATE TRIGGER images_changed AFTER UPDATE OF status, rank, result ON images BEGIN INSERT INTO tallying VALUES
    ('films', (new.status = 'analysed') - (old.status = 'analysed')),
    ('checked', (new.rank NOTNULL AND new.result NOTNULL) - (old.rank NOTNULL AND old.result NOTNULL)); END;
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE trail (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    user TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    patient TEXT
);
CREATE INDEX trail_patient ON trail (patient);
CREATE INDEX trail_at ON trail (at)
"""
