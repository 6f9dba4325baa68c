package sqlengine_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/storage"
)

var batchSeeds = flag.Int("seeds", 2, "random tables on which to compare the two query engines")

// A randomColumn has a type, and the constants that its values and comparisons are drawn from.
type randomColumn struct {
	name, typ string
	values    []string
	others    []string // constants that it is also compared with
}

var (
	someNumbers = []string{"0", "1.5", "-0.004", "2e0", "'7'", "200", "NULL", "9223372036854775808"}
	someTimes   = []string{
		"'1969-12-31 23:59:59.999999'", "'2024-03-10 06:30:00'", "'2024-03-10 07:30:00'", "'2024-11-03 05:30:00'", "'2024-11-03 06:15:00'",
		"'2024-11-03 06:30:00'", "'2024-01-01 00:00:00'", "'2023-12-31 23:30:00'",
	}
	someWalls     = []string{"'2024-11-03 01:20:00'", "'2024-03-10 02:30:00'", "'2024-01-01'", "DATE '2024-11-03'", "'2024-01-01 00:00:00.5'"}
	randomColumns = []randomColumn{
		{"i", "INT", []string{"0", "1", "-1", "7", "200", "2147483647", "-2147483648"}, someNumbers},
		{"l", "BIGINT", []string{"0", "3", "7", "9007199254740993", "9223372036854775807", "-9223372036854775808"}, someNumbers},
		{"d", "DECIMAL(7,2)", []string{"0", "0.05", "1.50", "-1.25", "7", "99999.99"}, someNumbers},
		{"e", "DECIMAL(18,4)", []string{"0", "1.5", "-0.0001", "99999999999999.9999"}, someNumbers},
		{"w", "DECIMAL(38,3)", []string{"0", "1.5", "-7.001", "99999999999999999999999999999999999.999"}, someNumbers},
		{"f", "FLOAT", []string{"0", "0.1", "1.5", "-3e10"}, someNumbers},
		{"g", "DOUBLE", []string{"0", "0.1", "1.5", "1e17", "1e40", "-2.5e-3"}, someNumbers},
		{"b", "BOOLEAN", []string{"TRUE", "FALSE"}, []string{"1", "2"}},
		{"s", "STRING", []string{"''", "'a'", "'A'", "'ab'", "'a '", "'é'", "'" + strings.Repeat("z", 80) + "'"}, []string{"'b'", "'zz'"}},
		{"y", "BINARY", []string{"X'00'", "X'ff'", "X'6162'"}, []string{"X'61'"}},
		{"dt", "DATE", []string{"'1969-12-31'", "'2024-01-01'", "'2024-11-03'", "'9999-12-31'"}, someWalls},
		{"tm", "TIME", []string{"'00:00:00'", "'12:30:00.5'", "'23:59:59'"}, []string{"'12:30:00'"}},
		{"ts", "TIMESTAMP_NTZ", someTimes, someWalls},
		{"tz", "TIMESTAMP", someTimes, someWalls},
		{"ns", "TIMESTAMP_NS", someTimes, someWalls},
	}
)

type queryMaker struct{ *rand.Rand }

func oneOf[T any](m queryMaker, choices ...T) T { return choices[m.IntN(len(choices))] }

func (m queryMaker) number(depth int) string {
	switch n := m.IntN(8); {
	case depth == 0 || n < 3:
		return oneOf(m, "i", "l", "d", "d", "e", "w", "f", "g", "b", "id", "added", "2", "0.5")
	case n == 3:
		return fmt.Sprintf("CASE WHEN %s THEN %s%s END", m.condition(0), m.number(depth-1), oneOf(m, "", " ELSE 0", " ELSE d"))
	default:
		return fmt.Sprintf("(%s %s %s)", m.number(depth-1), oneOf(m, "+", "-", "*", "*", "/"), m.number(depth-1))
	}
}

func (m queryMaker) condition(depth int) string {
	c := oneOf(m, randomColumns...)
	constant := func() string { return oneOf(m, slices.Concat(c.values, c.others)...) }
	op := oneOf(m, "<", "<=", "=", ">=", ">", "<>", "<=>")
	if depth > 0 && m.IntN(3) > 0 {
		return fmt.Sprintf("%s(%s %s %s)", oneOf(m, "", "", "NOT "), m.condition(depth-1), oneOf(m, "AND", "OR"), m.condition(depth-1))
	}
	switch m.IntN(11) {
	case 0:
		return c.name + oneOf(m, " IS NULL", " IS NOT NULL")
	case 1:
		return fmt.Sprintf("%s %sBETWEEN %s AND %s", c.name, oneOf(m, "", "NOT "), constant(), constant())
	case 2:
		return fmt.Sprintf("%s %sIN (%s, %s)", c.name, oneOf(m, "", "NOT "), constant(), constant())
	case 3:
		return "s LIKE " + oneOf(m, "'a%'", "'%b'", "'_'", "'%z%'")
	case 4:
		return fmt.Sprint(m.number(1), op, m.number(1))
	case 5:
		return oneOf(m, "YEAR(tz) = 2024", "ts < tz", "tz >= tz", "dt <= dt", "b", "nested IS NULL", fmt.Sprint("id ", op, m.IntN(400)))
	case 6:
		return constant() + " " + op + " " + c.name
	default:
		return c.name + " " + op + " " + constant()
	}
}

// query returns a list of columns, a condition and a GROUP BY clause.
func (m queryMaker) query() (head, condition, tail string) {
	condition = oneOf(m, "TRUE", m.condition(0), m.condition(0), m.condition(2))
	if m.IntN(4) == 0 {
		return oneOf(m, "*", "id", "id, nested, "+oneOf(m, randomColumns...).name), condition, ""
	}
	var keys, outputs []string
	for range m.IntN(3) {
		t := oneOf(m, "ts", "tz", "dt")
		keys = append(keys, oneOf(m, oneOf(m, randomColumns...).name, oneOf(m, randomColumns...).name, "added", "i % 3", "UPPER(s)",
			oneOf(m, "DATE(", "YEAR(", "MONTH(", "HOUR(", "EXTRACT(DAY FROM ")+t+")", "DATE_FORMAT("+t+oneOf(m, ", '%Y-%m-%d')", ", '%H')")))
	}
	for range 1 + m.IntN(3) {
		outputs = append(outputs, oneOf(m, "COUNT(*)", oneOf(m, "SUM(", "AVG(", "SUM(", "MIN(", "COUNT(")+m.number(2)+")",
			oneOf(m, "MIN(", "MAX(", "COUNT(")+oneOf(m, randomColumns...).name+")"))
	}
	if len(keys) > 0 {
		tail = " GROUP BY " + strings.Join(keys, ", ")
	}
	return strings.Join(append(keys, outputs...), ", "), condition, tail
}

// fillRandomTable writes several files with small pages and row groups, deletes, and a changing schema.
func fillRandomTable(s *server, c *client, m queryMaker) {
	columns := []string{"id INT", "nested ARRAY<INT>"}
	for _, column := range randomColumns {
		columns = append(columns, column.name+" "+column.typ)
	}
	c.exec(fmt.Sprintf(`CREATE TABLE db.t (%s) %s TBLPROPERTIES ('format-version'='3', 'write.parquet.page-row-limit'='%d',
		'write.parquet.row-group-size-bytes'='%d', 'write.parquet.dict-size-bytes'='%d')`, strings.Join(columns, ", "),
		oneOf(m, "", "PARTITIONED BY (b)"), oneOf(m, 7, 50, 20000), oneOf(m, 2000, 1<<20), oneOf(m, 24, 1<<20)))
	for file, id := 0, 0; file < 5; file++ {
		// Each file has a few of each column's values, so that its bounds can rule it out.
		some := make([][]string, len(randomColumns))
		for i, column := range randomColumns {
			for range 1 + m.IntN(4) {
				some[i] = append(some[i], oneOf(m, append(slices.Clip(column.values), "NULL")...))
			}
		}
		rows := make([]string, 1+m.IntN(160))
		for r := range rows {
			id++
			values := []string{fmt.Sprint(id), oneOf(m, "NULL", "'[1, null]'", "'[]'")}
			for _, choices := range some {
				values = append(values, oneOf(m, choices...))
			}
			if file > 2 {
				values = append(values, oneOf(m, "NULL", "5"))
			}
			rows[r] = "(" + strings.Join(values, ", ") + ")"
		}
		c.exec("INSERT INTO db.t VALUES " + strings.Join(rows, ", "))
		if file == 2 {
			c.exec("ALTER TABLE db.t ADD COLUMN added INT")
			c.exec("ALTER TABLE db.t ALTER COLUMN id TYPE BIGINT")
			c.exec("ALTER TABLE db.t ALTER COLUMN d TYPE " + oneOf(m, "DECIMAL(9,2)", "DECIMAL(12,2)", "DECIMAL(20,2)"))
		}
	}
	for _, odd := range [][]float64{{math.NaN()}, {math.Copysign(0, -1), 0, math.Inf(1), math.NaN(), 1}} {
		var rows []storage.Row
		for _, f := range odd {
			row := make(storage.Row, len(columns)+1)
			row[slices.Index(columns, "f FLOAT")] = float32(f)
			row[slices.Index(columns, "g DOUBLE")] = f
			rows = append(rows, row)
		}
		s.appendRows("t", rows)
	}
	c.exec("DELETE FROM db.t WHERE id % 7 = 3 OR id BETWEEN 100 AND 130")
}

func (s *server) appendRows(table string, rows []storage.Row) {
	ctx := s.t.Context()
	t, err := s.catalog.Table(ctx, storage.Name{Namespace: "db", Table: table})
	require.NoError(s.t, err)
	batch := t.NewBatch()
	for _, row := range rows {
		require.NoError(s.t, batch.Insert(ctx, row))
	}
	require.NoError(s.t, batch.Commit(ctx))
}

func TestBatchesAgreeWithRows(t *testing.T) {
	for seed := range *batchSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := start(t)
			m := queryMaker{rand.New(rand.NewPCG(uint64(seed), 7))}
			batches := s.connect()
			rows := s.connect()
			batches.exec("SET time_zone = '+00:00'")
			fillRandomTable(s, batches, m)
			rows.exec("SET column_batches = OFF")
			const queries = 150
			onBatches := 0
			answered := 0
			for range queries {
				zone := "SET time_zone = '" + oneOf(m, "+00:00", "+05:30", "America/New_York") + "', sql_mode = ''"
				batches.exec(zone)
				rows.exec(zone)
				head, condition, tail := m.query()
				query := fmt.Sprintf("SELECT %s FROM db.t WHERE %s%s", head, condition, tail)
				want, err := rows.try(query)
				if err != nil { // Batches need not evaluate the very rows that the row engine fails on.
					continue
				}
				require.Equal(t, want, batches.rows(query), "%s; %s", zone, query)
				// No file can be ruled out for the second condition.
				unpruned, err := rows.try(fmt.Sprintf("SELECT %s FROM db.t WHERE (%s) OR id + 0 = -1%s", head, condition, tail))
				if err == nil {
					require.Equal(t, unpruned, want, "pruning: %s; %s", zone, query)
				}
				answered++
				onBatches += strings.Count(batches.text("EXPLAIN "+query), "on column batches")
			}
			require.Greater(t, answered, queries*3/4)
			require.Greater(t, onBatches, queries*3/4)
		})
	}
}
