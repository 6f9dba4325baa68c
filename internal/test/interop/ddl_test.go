//go:build interop

package interop

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	icebergtable "github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
)

// Whatever DDL Sinter accepts, Java loads the table, and Spark reads and writes it.
// DDL_SEEDS in the environment sets the number of tables.
func TestRandomDDL(t *testing.T) {
	t.Parallel()
	seeds := 6
	if text := os.Getenv("DDL_SEEDS"); text != "" {
		var err error
		seeds, err = strconv.Atoi(text)
		require.NoError(t, err)
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			d := &randomDDL{table: nameTable(t, 1+seed%3), rand: rand.New(rand.NewPCG(uint64(seed), 17))}
			d.run()
		})
	}
}

// Spark's merge-on-read UPDATE fails on such a table without Sinter too, which is why TestRandomDDL
// switches it to copy-on-write. Once Spark is mended, this test fails and that switch can go.
func TestSparkAloneCannotUpdateAfterDroppingAPartitionSource(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 2, "(id bigint, p string) PARTITIONED BY (p)")
	tb.spark("INSERT INTO $t VALUES (1, 'a'), (2, 'a')", "ALTER TABLE $t DROP PARTITION FIELD p", "ALTER TABLE $t DROP COLUMN p")
	_, err := spark.Query(t.Context(), tb.expand("UPDATE $t SET id = 3 WHERE id = 1"))
	require.ErrorContains(t, err, "Cannot find field")
}

// A randomDDL changes one table's definition at random.
type randomDDL struct {
	*table
	rand     *rand.Rand
	metadata icebergtable.Metadata
	inserted int // rows that the table must have
}

func (d *randomDDL) run() {
	const rounds, statementsEach = 3, 30
	require.True(d.t, d.try(fmt.Sprintf(`CREATE TABLE $t (id int NOT NULL, ts timestamp, kind string, st struct<a: int, b: float>, l array<struct<a: int>>)
		PARTITIONED BY (day(ts), kind, bucket(2, id)) TBLPROPERTIES ('format-version' = %d)`, d.version)))
	d.sparkWritesAndReads()
	for range rounds {
		accepted := 0
		for range statementsEach {
			if d.try(d.statement()) {
				accepted++
			}
		}
		require.Positive(d.t, accepted)
		d.sparkWritesAndReads()
	}
	if d.lostPartitionSource() {
		// Spark cannot write delete files to such a table, whoever has dropped the column.
		d.spark(set("write.update.mode=copy-on-write"))
	}
	d.spark("ALTER TABLE $t SET TBLPROPERTIES ('team' = 'spark')", "ALTER TABLE $t ADD COLUMN by_spark int",
		"UPDATE $t SET by_spark = 1 WHERE by_spark IS NULL")
	d.sinter(call("rewrite_data_files", options("rewrite-all=true")))
	require.Len(d.t, d.rows(), d.inserted)
}

// try reports whether Sinter accepts a statement. If so, Java must parse the new metadata.
// It does that without a catalog, through which Spark would retry a failure for 90 seconds.
func (d *randomDDL) try(statement string) bool {
	if _, err := sinter.Query(d.t.Context(), d.expand(statement)); err != nil {
		require.Regexp(d.t, `ERROR (1054|1064|1210|1235|1264|1290|1366)`, err.Error(), "a refusal must say why")
		return false
	}
	d.t.Log(statement)
	if strings.HasPrefix(statement, "REPLACE") {
		d.inserted = 0
	}
	location, err := warehouse.MetadataLocation(d.t.Context(), d.name)
	require.NoError(d.t, err)
	text, err := os.ReadFile(strings.TrimPrefix(location, "file:"))
	require.NoError(d.t, err)
	encoded := base64.StdEncoding.EncodeToString(text)
	_, err = spark.Query(d.t.Context(), "SELECT reflect('org.apache.iceberg.TableMetadataParser', 'fromJson', string(unbase64('"+encoded+"')))")
	if err != nil {
		d.t.Fatal("Java cannot load the table: ", strings.ReplaceAll(err.Error(), encoded, "..."))
	}
	d.metadata, err = icebergtable.ParseMetadataBytes(text)
	require.NoError(d.t, err)
	return true
}

func (d *randomDDL) sparkWritesAndReads() {
	var values []string
	for _, f := range d.metadata.CurrentSchema().Fields() {
		values = append(values, sparkValue(f.Type))
	}
	d.spark("INSERT INTO $t SELECT " + strings.Join(values, ", "))
	d.inserted++
	require.Len(d.t, d.values("SELECT hash(string(struct(*)), string(_partition)) FROM $t"), d.inserted)
	if !d.lostPartitionSource() {
		require.Equal(d.t, d.inserted, sum(d.t, d.values("SELECT record_count, string(struct(*)) FROM $t.files")))
	}
}

// lostPartitionSource reports whether a column that the table was once partitioned by is gone.
// Java allows that, but its files table may then fail: it gives the field's id to one of its own columns.
func (d *randomDDL) lostPartitionSource() bool {
	for _, spec := range d.metadata.PartitionSpecs() {
		for _, f := range spec.Fields() {
			if _, exists := d.metadata.CurrentSchema().FindFieldByID(f.SourceID()); !exists {
				return true
			}
		}
	}
	return false
}

// sparkValue returns an expression of a type that has no NULL in it.
func sparkValue(t iceberg.Type) string {
	switch t := t.(type) {
	case *iceberg.StructType:
		var fields []string
		for _, f := range t.FieldList {
			fields = append(fields, "'"+f.Name+"', "+sparkValue(f.Type))
		}
		return "named_struct(" + strings.Join(fields, ", ") + ")"
	case *iceberg.ListType:
		return "array(" + sparkValue(t.Element) + ")"
	case *iceberg.MapType:
		return "map(" + sparkValue(t.KeyType) + ", " + sparkValue(t.ValueType) + ")"
	case iceberg.DateType, iceberg.TimestampType, iceberg.TimestampTzType:
		return "DATE '2024-01-31'"
	case iceberg.StringType:
		return "'text'"
	case iceberg.BooleanType:
		return "true"
	case iceberg.UUIDType:
		return "'123e4567-e89b-12d3-a456-426614174000'"
	case iceberg.BinaryType, iceberg.FixedType:
		return "X'0A0B'"
	}
	return "1"
}

func (d *randomDDL) oneOf(choices ...string) string { return choices[d.rand.IntN(len(choices))] }

// newName draws from few names, which are likely to clash with columns and partition fields.
func (d *randomDDL) newName() string {
	return d.oneOf("id", "ts", "kind", "KIND", "a", "b", "ts_day", "ts_hour", "id_bucket", "id_bucket_2", "kind_1001", "`st.a`", "`L.A`", "`x y`", "_file")
}

// column returns the path of one of the table's fields.
func (d *randomDDL) column() string {
	var path []string
	fields := d.metadata.CurrentSchema().Fields()
	for {
		f := fields[d.rand.IntN(len(fields))]
		path = append(path, "`"+f.Name+"`")
		nested, ok := f.Type.(iceberg.NestedType)
		if !ok || len(nested.Fields()) == 0 || d.rand.IntN(4) == 0 {
			return strings.Join(path, ".")
		}
		fields = nested.Fields()
	}
}

func (d *randomDDL) columnType() string {
	return d.oneOf("int", "bigint NOT NULL DEFAULT 7", "float DEFAULT 2", "decimal(5, 2) DEFAULT 1", "string", "string DEFAULT 'x'", "boolean",
		"binary DEFAULT x'0a'", "uuid DEFAULT '123e4567-e89b-12d3-a456-426614174000'", "fixed(2) DEFAULT x'0a0b'", "boolean DEFAULT TRUE",
		"timestamp DEFAULT '2024-01-01'", "double DEFAULT 1e30", "struct<a: int NOT NULL DEFAULT 1>",
		"date DEFAULT '2024-01-01'", "timestamp", "timestamp_ntz DEFAULT '2024-01-01'", "binary", "struct<>", "struct<a: int>", "map<string, struct<a: date>>")
}

func (d *randomDDL) transform(column string) string {
	return fmt.Sprintf(d.oneOf("%s", "%s", "day(%s)", "hour(%s)", "bucket(2, %s)", "truncate(2, %s)", "void(%s)"), column)
}

func (d *randomDDL) partitionField() string {
	return d.transform(d.column()) + d.oneOf("", "", " AS "+d.newName())
}

// existingPartitionField returns the name of a field of the current spec, if it has any.
func (d *randomDDL) existingPartitionField() string {
	spec := d.metadata.PartitionSpec()
	if spec.NumFields() == 0 {
		return "none"
	}
	return "`" + spec.Field(d.rand.IntN(spec.NumFields())).Name + "`"
}

func (d *randomDDL) change() string {
	return d.oneOf(
		"ADD COLUMN "+d.newName()+" "+d.columnType(),
		"ADD COLUMN "+d.newName()+" "+d.columnType()+" FIRST",
		"ADD COLUMN "+d.column()+"."+d.newName()+" "+d.columnType(),
		"DROP COLUMN "+d.column(),
		"RENAME COLUMN "+d.column()+" TO "+d.newName(),
		"ALTER COLUMN "+d.column()+" "+d.oneOf("TYPE bigint", "TYPE double", "TYPE decimal(9, 2)", "DROP NOT NULL", "SET DEFAULT 1", "DROP DEFAULT", "FIRST"),
		"ADD PARTITION FIELD "+d.partitionField(),
		"DROP PARTITION FIELD "+d.existingPartitionField(),
		"REPLACE PARTITION FIELD "+d.existingPartitionField()+" WITH "+d.partitionField(),
		d.oneOf("SET IDENTIFIER FIELDS "+d.column(), "DROP PRIMARY KEY"),
	)
}

func (d *randomDDL) statement() string {
	const alter = "ALTER TABLE $t "
	switch d.rand.IntN(30) {
	case 0:
		name := d.newName()
		return fmt.Sprintf("REPLACE TABLE $t (id int NOT NULL, ts timestamp, %s %s) PARTITIONED BY (%s) WRITE ORDERED BY (%s)",
			name, d.columnType(), d.transform(d.oneOf("id", "ts", name)), d.transform(d.oneOf("id", "ts")))
	case 1, 2:
		return alter + d.oneOf("WRITE ORDERED BY "+d.transform(d.column()), "WRITE UNORDERED")
	case 3, 4:
		return alter + "SET TBLPROPERTIES (" + d.oneOf(
			fmt.Sprintf("'format-version' = %d", d.metadata.Version()+1),
			"'write.metadata.metrics.column."+strings.ReplaceAll(d.oneOf(d.column(), d.newName()), "`", "")+"' = 'full'",
			"'commit.retry.max-wait-ms' = "+d.oneOf("1000", "9999999999"),
			"'write.distribution-mode' = "+d.oneOf("'hash'", "'sorted'"),
		) + ")"
	case 5:
		return alter + d.oneOf("CREATE", "CREATE OR REPLACE") + d.oneOf(" TAG main", " TAG x", " BRANCH x")
	case 6, 7, 8, 9:
		return alter + d.change() + ", " + d.change()
	}
	return alter + d.change()
}
