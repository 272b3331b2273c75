"""Where SQLite and PostgreSQL differ. `database.py` says what both supply."""
