"""Keep each replicate's row in SQLite, whose transactions survive a killed run."""

import sqlite3

import pandas as pd

_FIGURES = ("truth", "estimate", "std_error", "lower", "upper", "seconds")


class Store:
    def __init__(self, directory):
        directory.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(directory / "accuracy.sqlite", isolation_level=None)
        self._database.executescript(
            f"""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL;
            CREATE TABLE IF NOT EXISTS replicates (
                suite, design, method, replicate, {", ".join(_FIGURES)}, failure,
                PRIMARY KEY (suite, design, method, replicate)
            );
            """
        )

    def add(self, row):
        places = ", ".join(f":{name}" for name in row)
        self._database.execute(f"REPLACE INTO replicates ({', '.join(row)}) VALUES ({places})", row)

    def forget(self, cell):
        query = "DELETE FROM replicates WHERE (suite, design, method) = (?, ?, ?)"
        self._database.execute(query, cell.key)

    def done(self):
        query = "SELECT suite, design, method, replicate FROM replicates"
        return set(self._database.execute(query))

    def rows(self):
        query = "SELECT * FROM replicates ORDER BY suite, design, method, replicate"
        return pd.read_sql(query, self._database, dtype=dict.fromkeys(_FIGURES, float))

    def close(self):
        self._database.close()
