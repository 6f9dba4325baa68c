package sqlengine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine"
)

func TestQueryMemoryIsBounded(t *testing.T) {
	engine, err := sqlengine.New(sqlengine.Config{Catalog: start(t).catalog, QueryMemory: 2 << 20})
	require.NoError(t, err)
	session, err := engine.Connect(procedures.AsRoot(t.Context()), "localhost")
	require.NoError(t, err)
	defer session.Close()
	run := func(query string) error { return session.Run(t.Context(), query, discard{}) }
	require.NoError(t, run(`USE db; CREATE TABLE t (n bigint, s string);
		INSERT INTO t WITH RECURSIVE d (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM d WHERE n < 299)
		SELECT a.n * 300 + b.n, CONCAT('row ', a.n * 300 + b.n) FROM d a, d b`))

	for _, query := range []string{
		"SELECT * FROM t ORDER BY s",
		"SELECT * FROM t ORDER BY s LIMIT 80000",
		"SELECT DISTINCT s FROM t",
		"SELECT s, COUNT(*) FROM t GROUP BY s",
		"SELECT REVERSE(s) r, COUNT(*) FROM t GROUP BY r",
		"SELECT COUNT(DISTINCT REVERSE(s)) FROM t",
		"SELECT SUM(DISTINCT n) FROM t",
		"SELECT GROUP_CONCAT(s) FROM t",
		"SELECT JSON_ARRAYAGG(s) FROM t",
		"SELECT ROW_NUMBER() OVER (ORDER BY s) FROM t",
		"SELECT COUNT(*) FROM t a JOIN t b ON a.s = b.s",
		"SELECT 'x' IN (SELECT REVERSE(s) FROM t)",
		"SELECT (SELECT COUNT(*) FROM (SELECT s, ROW_NUMBER() OVER (ORDER BY n) FROM t) x)",
		"SELECT s FROM t UNION SELECT 'x'",
		"SELECT s FROM t INTERSECT SELECT s FROM t",
		"WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT r.n + 1 FROM r, (SELECT 1 UNION SELECT 2) two) SELECT COUNT(*) FROM r",
		"SELECT " + strings.Repeat("SPACE(1000000), ", 5) + "1",
	} {
		var refusal *sqlengine.Error
		if assert.ErrorAs(t, run(query), &refusal, query) {
			assert.Equal(t, 3170, refusal.Code, "%s: %v", query, refusal)
			assert.Contains(t, refusal.Message, "--query-memory-limit")
		}
	}
	// What streams is not counted, and what the refused queries held is free again.
	for _, query := range []string{
		"SELECT CONCAT(s, s) FROM t",
		"SELECT * FROM t ORDER BY s LIMIT 10",
		"SELECT DISTINCT LENGTH(s) FROM t",
		"SELECT LENGTH(s) k, COUNT(DISTINCT LEFT(s, 5)), MAX(s) FROM t GROUP BY k",
		"SELECT s FROM t UNION ALL SELECT s FROM t",
		"SELECT * FROM t WHERE n < 15000 ORDER BY s",
		"SELECT (SELECT COUNT(*) FROM (SELECT s FROM t WHERE n < 10000 + o.n ORDER BY s) x) FROM t o WHERE n < 4",
	} {
		assert.NoError(t, run(query), query)
	}
	// The engine's own grouping never returns from this.
	assert.ErrorContains(t, run("SELECT LENGTH(s) k, MAX(JSON_EXTRACT(s, '$.a')) FROM t GROUP BY k"), "JSON")
}

func TestFunctionsCannotGrowWithoutBound(t *testing.T) {
	c := start(t).connect()
	c.exec("SET @m = REPEAT('a', 1000000)")
	for _, call := range []string{
		"REPLACE(@m, 'a', @m)", "REGEXP_REPLACE(@m, 'a', @m)", "CONCAT(" + strings.Repeat("@m, ", 20) + "'')", "CONCAT_WS(@m" + strings.Repeat(", 1", 20) + ")",
		"EXPORT_SET(1, @m, @m)", "UNCOMPRESS(UNHEX('FFFFFFFF00'))", "HEX(HEX(HEX(HEX(HEX(HEX(@m))))))", "JSON_ARRAY(" + strings.Repeat("@m, ", 20) + "1)",
		"CAST('a' AS BINARY(4000000000))",
	} {
		c.fails("SELECT LENGTH("+call+")", 1210, "larger than")
	}
	c.expect("SELECT LENGTH(REPLACE(@m, 'b', @m))", "1000000")
}
