"""usage: sql.py DATABASE STATEMENT [PARAMETER...]

Runs one statement on an SQLite database, and prints its rows as JSON. If shop.db does not
exist, it is made with practice orders.
"""

import json
import sqlite3
import sys
from pathlib import Path

path, statement, *parameters = sys.argv[1:]
is_new = not Path(path).exists()
if is_new and path != "shop.db":
    sys.exit(f"there is no database {path}")
with sqlite3.connect(path, timeout=20) as database:
    if is_new:
        database.execute("create table orders (day text, cents integer)")
        database.execute("create table daily (day text primary key, cents integer)")
        orders = [(f"2026-03-{1 + number % 10:02}", 100 * number) for number in range(50)]
        database.executemany("insert into orders values (?, ?)", orders)
    database.row_factory = sqlite3.Row
    rows = [dict(row) for row in database.execute(statement, parameters)]
print(json.dumps(rows))
