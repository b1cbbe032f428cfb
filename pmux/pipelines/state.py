"""The private folder in which pmux keeps what it knows of a folder of repos: its lock and its database."""

import os

from pmux.engine.store import Store

FORMAT = 1
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
CREATE TABLE files (repo TEXT, path BLOB, signature TEXT, digest TEXT, PRIMARY KEY (repo, path)) WITHOUT ROWID;
CREATE TABLE datums (id INTEGER PRIMARY KEY, pipeline TEXT, key TEXT, UNIQUE (pipeline, key));
CREATE TABLE parts (
    datum INTEGER REFERENCES datums ON DELETE CASCADE, path BLOB, mode INTEGER, digest TEXT, data BLOB
);
CREATE INDEX parts_by_datum ON parts (datum);
CREATE INDEX large_parts ON parts (digest) WHERE data IS NULL;
CREATE TABLE outputs (pipeline TEXT PRIMARY KEY, datums TEXT, version TEXT);
CREATE TABLE runs (id INTEGER PRIMARY KEY, pipeline TEXT, state TEXT, details TEXT);
CREATE INDEX runs_by_pipeline ON runs (pipeline);
"""
PRAGMAS = "PRAGMA foreign_keys = ON;"


def store_of(repos: str) -> Store:
    return Store(os.path.join(repos, ".pmux"), "state.db", FORMAT, _SCHEMA, lock="lock", busy_seconds=600)
