"""The journal, on SQLite or PostgreSQL. One `Store` holds the SQL; a database adapts it."""
