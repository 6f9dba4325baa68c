package sqlengine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	point12 = "0101000000000000000000F03F0000000000000040"
	point34 = "010100000000000000000008400000000000001040"
)

func TestShapeTypesSurviveShowCreateTable(t *testing.T) {
	c := start(t).connect()
	c.exec(`CREATE TABLE t (a geometry, b GEOMETRY(4326), c geometry(3857), d geometry(srid:7), e geography,
		f geography('EPSG:4269', karney), g array<geometry(0)>)`)
	created := c.text("SHOW CREATE TABLE t")
	for _, want := range []string{
		"`b` longblob DEFAULT NULL /*!99999 ICEBERG geometry */", "geometry('EPSG:3857')", "geometry('srid:7')",
		"ICEBERG geography */", "geography('EPSG:4269', karney)", "array<geometry('SRID:0')>", "'format-version' = '3'",
	} {
		require.Contains(t, created, want)
	}
	c.exec("DROP TABLE t")
	_, statement, _ := strings.Cut(created, "|")
	c.exec(statement)
	require.Equal(t, created, c.text("SHOW CREATE TABLE t"))

	for statement, mention := range map[string]string{
		"CREATE TABLE u (g geography(4326, straight))":                       "spherical",
		"CREATE TABLE u (g geometry('a, b'))":                                "reference system",
		"CREATE TABLE u (g geometry DEFAULT x'" + point12 + "')":             "DEFAULT",
		"CREATE TABLE u (g geometry) TBLPROPERTIES ('format-version' = '2')": "3",
		"CREATE TABLE u (g geometry) PARTITIONED BY (g)":                     "geometry",
		"CREATE TABLE u (g geometry) WRITE ORDERED BY (g)":                   "geometry",
		"INSERT INTO t (a) VALUES ('POINT(1 2)')":                            "ST_GeomFromText",
	} {
		_, err := c.try(statement)
		require.ErrorContains(t, err, mention, statement)
	}
}

func TestShapesAreWKB(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (id int, g geometry, l array<geography>) TBLPROPERTIES ('write.metadata.metrics.column.g' = 'full')")
	c.exec("INSERT INTO t VALUES (1, x'" + point12 + `', '["` + point34 + `"]'), (2, NULL, NULL)`)
	c.exec("INSERT INTO t (id, g) VALUES (3, ST_GeomFromText('LINESTRING(0 5, 9 -1)')), (4, POINT(7, 7))")
	c.exec("UPDATE t SET g = POINT(3, 4) WHERE g IS NULL")
	c.exec("DELETE FROM t WHERE g = ST_AsWKB(POINT(7, 7))")
	c.exec("ALTER TABLE t SET TBLPROPERTIES ('sinter.compaction.verify' = 'checksum')")
	c.exec("ALTER TABLE t COMPACT 'full'")

	c.expect("SELECT HEX(g), l FROM t WHERE id < 3 ORDER BY id",
		point12+`|["`+strings.ToLower(point34)+`"]`, point34+"|NULL")
	c.expect("SELECT id FROM t WHERE g = x'"+point34+"'", "2")
	c.expect("SELECT ST_AsText(ST_GeomFromWKB(g)) FROM t WHERE id > 2", "LINESTRING(0 5,9 -1)")
	c.expect("SELECT HEX(MIN(g)), COUNT(g), COUNT(DISTINCT g) FROM t", point34+"|3|3")
	c.expect("SELECT ST_AsText(ST_GeomFromWKB(UNHEX(readable_metrics->>'$.g.upper_bound'))) FROM `t$files`", "POINT(9 5)")
}

func TestLargeLongDefaultsAreExact(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (id int, a long DEFAULT 9007199254740993)")
	c.exec("INSERT INTO t (id) VALUES (1)")
	c.exec("ALTER TABLE t ADD COLUMN b long DEFAULT -9223372036854775807")
	c.exec("ALTER TABLE t ADD COLUMN c int")
	c.exec("INSERT INTO t (id) VALUES (2)")
	c.exec("ALTER TABLE t SET TBLPROPERTIES ('sinter.compaction.verify' = 'checksum')")
	c.exec("ALTER TABLE t COMPACT 'full'")
	c.expect("SELECT a, b, COUNT(*) FROM t GROUP BY a, b", "9007199254740993|-9223372036854775807|2")
}
