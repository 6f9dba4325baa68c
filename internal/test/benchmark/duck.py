"""Answers each line of standard input, a statement for DuckDB, with a line of JSON."""

import json
import sys

import duckdb


def main() -> None:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false")
    print("{}", flush=True)
    for query in sys.stdin:
        try:
            rows = connection.execute(query).fetchall()
            print(json.dumps({"Rows": [[str(value) for value in row] for row in rows]}), flush=True)
        except duckdb.Error as error:
            print(json.dumps({"Error": str(error)}), flush=True)


if __name__ == "__main__":
    main()
