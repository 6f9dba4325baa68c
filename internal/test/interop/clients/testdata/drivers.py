"""Checks a Python driver against Sinter: drivers.py odbc|sqlalchemy CONNECTION TABLE_OF_SMALL_FILES."""

import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pyodbc
import sqlalchemy as sa

VALUES: dict[str, object] = {
    "id": 1,
    "flag": 1,
    "big": -9223372036854775807,
    "single": 1.5,
    "wide": 0.1 + 0.2,
    "exact": Decimal("12345678901234567890123456789.000000001"),
    "day": date(1969, 12, 31),
    "clock": time(23, 59, 58, 5),
    "wall": datetime(2024, 2, 29, 1, 2, 3, 4),
    "instant": datetime(2040, 1, 1, 0, 0, 0, 500000),
    "words": "naïve 🧊 'q'",
    "uid": "123e4567-e89b-12d3-a456-426614174000",
    "bytes": b"\x00\xff'\\",
    "list": [1, 2],
    "pairs": {"k": 9007199254740993},
    "nest": {"a": "é"},
}
NULLS = dict.fromkeys(VALUES) | {"id": 2}
TOMORROW = datetime.now() + timedelta(days=1)


def equal(want: object, got: object) -> None:
    if want != got:
        raise AssertionError(f"want {want!r}, got {got!r}")


def odbc(connection: str, table: str) -> None:
    db = pyodbc.connect(connection, autocommit=True)
    c = db.cursor()
    equal(True, "shop" in [r.table_cat for r in c.tables(catalog="%", schema="", table="")])
    equal(["kinds"], [r.table_name for r in c.tables(catalog="shop", table="kin%")])
    columns = {r.column_name: r for r in c.columns(catalog="shop", table="kinds")}
    equal(list(VALUES), list(columns))
    exact, wall = columns["exact"], columns["wall"]
    equal((pyodbc.SQL_DECIMAL, 38, 9, 40), (exact.data_type, exact.column_size, exact.decimal_digits, exact[7]))
    equal((pyodbc.SQL_TYPE_TIMESTAMP, 16), (wall.data_type, wall.buffer_length))
    equal((pyodbc.SQL_INTEGER, 4, 0), (columns["id"].data_type, columns["id"].buffer_length, columns["id"].nullable))
    equal([], c.primaryKeys("kinds", catalog="shop").fetchall())
    equal([], c.statistics("kinds", catalog="shop").fetchall())
    equal(True, "maintain" in [r.procedure_name for r in c.procedures(catalog="system")])

    # ODBC has no JSON, and its TIME has no fraction.
    want = VALUES | {
        "clock": time(23, 59, 58),
        "list": "[1, 2]",
        "pairs": '{"k": 9007199254740993}',
        "nest": '{"a": "é"}',
    }
    for statement, *args in [("SELECT * FROM kinds ORDER BY id",), ("SELECT * FROM kinds WHERE id > ? ORDER BY id", 0)]:
        equal([want, NULLS], [dict(zip(VALUES, row, strict=True)) for row in c.execute(statement, *args)])
    bound = VALUES | {"wall": str(VALUES["wall"])}  # pyodbc would send whole seconds.
    for name in ["big", "wide", "exact", "day", "wall", "words", "bytes"]:
        equal((name, 1), (name, c.execute(f"SELECT id FROM kinds WHERE `{name}` = ?", bound[name]).fetchval()))

    c.execute("SELECT big * 1.5 FROM kinds WHERE id = 1")
    equal((True, Decimal("-13835058055282163710.5")), (c.description[0][4] >= 21, c.fetchval()))

    equal(2, c.execute(f"ALTER TABLE {table} COMPACT WHERE id < ?", 3).rowcount)
    equal(2, c.execute("{CALL system.expire_snapshots(?, ?, ?)}", table, TOMORROW, 1).fetchval())
    equal(3, c.execute(f"SELECT COUNT(*) FROM {table}").fetchval())
    db.close()


def sqlalchemy(url: str, table: str) -> None:
    engine = sa.create_engine(url)
    inspector = sa.inspect(engine)
    equal(True, "shop" in inspector.get_schema_names())
    equal(True, "kinds" in inspector.get_table_names())
    equal((True, False), (inspector.has_table("kinds"), inspector.has_table("nothing")))
    kinds = sa.Table("kinds", sa.MetaData(), autoload_with=engine)
    equal(list(VALUES), kinds.columns.keys())
    equal((False, "the key", "DECIMAL(38, 9)"), (kinds.c.id.nullable, kinds.c.id.comment, str(kinds.c.exact.type)))

    with engine.begin() as c:
        rows = [dict(row) for row in c.execute(kinds.select().order_by(kinds.c.id)).mappings()]
        # SQLAlchemy makes a Decimal of ten places of any reflected DOUBLE.
        equal([VALUES | {"wide": Decimal("0.3")}, NULLS], rows)
        equal(VALUES["wide"], c.scalar(sa.text("SELECT wide FROM kinds WHERE id = 1")))
        equal(2, c.execute(sa.text(f"ALTER TABLE {table} COMPACT WHERE id < :below"), {"below": 3}).rowcount)
        expire = sa.text("CALL system.expire_snapshots(:table, older_than => :until, retain_last => :keep)")
        equal(2, c.scalar(expire, {"table": table, "until": TOMORROW, "keep": 1}))
    engine.dispose()


if __name__ == "__main__":
    {"odbc": odbc, "sqlalchemy": sqlalchemy}[sys.argv[1]](*sys.argv[2:])
