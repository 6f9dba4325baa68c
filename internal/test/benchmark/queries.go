package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/big"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// queriesName is the name by which -run selects the comparison of queries with DuckDB.
const queriesName = "queries"

// queries are run by both engines with the same text.
var queries = []struct{ name, sql string }{
	{"TPC-H Q1", `SELECT l_returnflag, l_linestatus, SUM(l_quantity), SUM(l_extendedprice),
			SUM(l_extendedprice * (1 - l_discount)), SUM(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
			AVG(l_quantity), AVG(l_extendedprice), AVG(l_discount), COUNT(*)
		FROM lineitem WHERE l_shipdate <= DATE '1998-12-01' - INTERVAL 90 DAY
		GROUP BY l_returnflag, l_linestatus ORDER BY 1, 2`},
	{"TPC-H Q6", `SELECT SUM(l_extendedprice * l_discount) FROM lineitem
		WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01'
			AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24`},
	{"Top ten of 200,000 parts", `SELECT l_partkey, SUM(l_extendedprice) AS revenue, COUNT(*)
		FROM lineitem GROUP BY l_partkey ORDER BY revenue DESC, l_partkey LIMIT 10`},
	{"By month and ship mode", `SELECT YEAR(l_shipdate) AS y, MONTH(l_shipdate) AS m, l_shipmode,
			COUNT(*), MAX(l_extendedprice), SUM(CASE WHEN l_receiptdate > l_commitdate THEN 1 ELSE 0 END)
		FROM lineitem WHERE l_shipmode IN ('AIR', 'MAIL', 'SHIP') AND l_shipinstruct LIKE '%PERSON'
		GROUP BY y, m, l_shipmode ORDER BY y, m, l_shipmode`},
	{"A filter alone", `SELECT l_orderkey, l_linenumber, l_extendedprice FROM lineitem
		WHERE l_partkey < 100 AND l_quantity > 45 ORDER BY l_orderkey, l_linenumber`},
}

// A queryEngine is a running process that answers queries.
type queryEngine struct {
	pid   int
	query func(context.Context, string) ([][]string, error)
}

// compareQueries times Sinter against DuckDB on the files of a table that Spark wrote.
func (b *bench) compareQueries(ctx context.Context) (_ string, err error) {
	start, release, err := b.lockInput(ctx, largeFiles)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, release()) }()
	if err := start.Restore(ctx); err != nil {
		return "", err
	}

	d, err := startDuck(ctx)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, d.close()) }()
	files := filepath.Join(b.warehouse.Dir(largeFiles.table), "data", "*.parquet")
	if _, err := d.query(ctx, "CREATE VIEW lineitem AS FROM "+readParquet([]string{files}, false)); err != nil {
		return "", err
	}

	sinter, err := b.serve(ctx, queriesName)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, sinter.Close()) }()
	db, err := sql.Open("mysql", "root@tcp("+sinter.Addr()+")/db")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	askSinter := func(ctx context.Context, query string) ([][]string, error) { return fetch(ctx, db, query) }
	duck := queryEngine{pid: d.pid(), query: d.query}
	return b.timeQueries(ctx, duck, queryEngine{pid: sinter.PID(), query: askSinter})
}

// timeQueries returns a table with a row for each query.
func (b *bench) timeQueries(ctx context.Context, duck, sinter queryEngine) (string, error) {
	var out strings.Builder
	fmt.Fprintf(&out, "TPC-H scale %g on %d cores (%s); medians of %d after a warm-up.\n\n",
		b.scale, runtime.NumCPU(), runtime.GOARCH, b.runs)
	out.WriteString(row("Query", "DuckDB wall s", "CPU s", "Sinter wall s", "CPU s", "Times as long", "Times the CPU"))
	out.WriteString("|---|--:|--:|--:|--:|--:|--:|\n")
	for _, q := range queries {
		samples, err := b.timeQuery(ctx, []queryEngine{duck, sinter}, q.sql)
		if err != nil {
			return "", fmt.Errorf("%s: %w", q.name, err)
		}
		duckWall := median(samples[0], sample.wallSeconds)
		duckCPU := median(samples[0], sample.cpuSeconds)
		sinterWall := median(samples[1], sample.wallSeconds)
		sinterCPU := median(samples[1], sample.cpuSeconds)
		fmt.Fprintf(&out, "| %s | %.3f | %.2f | %.3f | %.2f | %.1f | %.1f |\n",
			q.name, duckWall, duckCPU, sinterWall, sinterCPU, sinterWall/duckWall, sinterCPU/duckCPU)
	}
	return out.String(), nil
}

// timeQuery has the engines, DuckDB and then Sinter, take turns at a query. It fails if their answers differ.
func (b *bench) timeQuery(ctx context.Context, engines []queryEngine, query string) ([][]sample, error) {
	samples := make([][]sample, len(engines))
	answers := make([][][]string, len(engines))
	for run := range b.runs + 1 {
		for i, e := range engines {
			s, err := timed(e.pid, func() (err error) {
				answers[i], err = e.query(ctx, query)
				return err
			})
			if err != nil {
				return nil, err
			}
			if run > 0 { // The first run is a warm-up.
				samples[i] = append(samples[i], s)
			}
		}
		sameRow := func(duck, sinter []string) bool { return slices.EqualFunc(duck, sinter, sameValue) }
		if !slices.EqualFunc(answers[0], answers[1], sameRow) {
			return nil, fmt.Errorf("DuckDB answers %v, and Sinter %v", answers[0], answers[1])
		}
	}
	return samples, nil
}

// sameValue compares two answers. DuckDB's averages are doubles, so it rounds them to Sinter's decimals.
func sameValue(duck, sinter string) bool {
	if duck == sinter {
		return true
	}
	n, isNumber := new(big.Rat).SetString(duck)
	_, decimals, _ := strings.Cut(sinter, ".")
	return isNumber && decimals != "" && n.FloatString(len(decimals)) == sinter
}

// fetch returns all rows of a query as text, in which NULL is empty.
func fetch(ctx context.Context, db *sql.DB, query string) (_ [][]string, err error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}

	var all [][]string
	for rows.Next() {
		values := make([]sql.NullString, len(columns))
		into := make([]any, len(columns))
		for i := range values {
			into[i] = &values[i]
		}
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		row := make([]string, len(columns))
		for i, value := range values {
			row[i] = value.String
		}
		all = append(all, row)
	}
	return all, rows.Err()
}
