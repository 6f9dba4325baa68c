package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/test/peers"
)

// An input is a table, and how Spark writes it from the view lineitem.
type input struct {
	table string
	sql   []string                                                // $t stands for the table
	then  func(ctx context.Context, b *bench, table string) error // a last step, or nil
	// hashed has the values by which rows are compared, if those are not just their columns.
	hashed string
}

var (
	smallFiles  = &input{table: "db.small_files", sql: []string{create("", 2) + lineitemIn(1500)}}
	mediumFiles = &input{table: "db.medium_files", sql: []string{create("", 2) + lineitemIn(200)}}
	sixtyFiles  = &input{table: "db.sixty_files", sql: []string{create("", 2) + lineitemIn(60)}}
	largeFiles  = &input{table: "db.lineitem", sql: []string{create("", 2) + lineitemIn(12)}}
	nested      = &input{table: "db.nested", sql: []string{create("", 2) + orders}}
	wide        = &input{table: "db.wide", sql: []string{create("", 2) + sideBySide(31)}}

	monthly = &input{
		table: "db.monthly",
		sql:   []string{create("PARTITIONED BY (months(l_shipdate))", 2) + lineitemIn(20), unsetDistribution},
	}
	positionDeletes = &input{
		table: "db.position_deletes",
		sql:   []string{create("", 2) + lineitemIn(60), deleteATwentieth},
	}
	deletionVectors = &input{
		table: "db.deletion_vectors",
		sql:   []string{create("", 3) + lineitemIn(60), deleteATwentieth},
	}
	equalityDeletes = &input{
		table: "db.equality_deletes",
		sql:   []string{create("", 2) + lineitemIn(60)},
		then:  deleteKeys,
	}
	aged = &input{
		table: "db.history",
		sql:   []string{create("", 2) + "SELECT 1L AS id, 'one row' AS name"},
		then:  age,
	}
)

// create returns the start of a CREATE TABLE AS, up to its query.
func create(partitioning string, version int) string {
	return fmt.Sprintf(`CREATE TABLE $t %s TBLPROPERTIES ('format-version'='%d',
		'write.distribution-mode'='none', 'write.spark.fanout.enabled'='true', 'write.delete.mode'='merge-on-read',
		'write.parquet.compression-codec'='zstd', 'write.parquet.compression-level'='%d') AS `,
		partitioning, version, zstdLevel)
}

const (
	unsetDistribution = "ALTER TABLE $t UNSET TBLPROPERTIES ('write.distribution-mode', 'write.spark.fanout.enabled')"
	deleteATwentieth  = "DELETE FROM $t WHERE pmod(hash(l_orderkey, l_linenumber), 20) = 0"
)

// lineitemIn returns a query for the rows in key order, which Spark writes in so many parts of about equal size.
func lineitemIn(parts int) string {
	return fmt.Sprintf(`SELECT /*+ REPARTITION_BY_RANGE(%d, l_orderkey) */ * FROM lineitem
		SORT BY l_orderkey, l_linenumber`, parts)
}

// orders is a query with a row for each order, whose nested columns hold all the values of its lines.
const orders = `SELECT l_orderkey,
		named_struct('lines', count(*),
			'shipped', named_struct('first', min(l_shipdate), 'last', max(l_shipdate))) AS summary,
		sort_array(collect_list(struct(l_linenumber, l_partkey, l_suppkey, l_returnflag, l_linestatus,
			struct(l_quantity, l_extendedprice, l_discount, l_tax) AS price,
			struct(l_shipdate, l_commitdate, l_receiptdate, l_shipinstruct, l_shipmode) AS shipping))) AS lines,
		map_from_entries(sort_array(collect_list(struct(l_linenumber, l_comment)))) AS comments
	FROM (SELECT /*+ REPARTITION_BY_RANGE(60, l_orderkey) */ * FROM lineitem) GROUP BY l_orderkey SORT BY l_orderkey`

// sideBySide returns a query that puts so many consecutive lines into one wide row.
func sideBySide(lines int) string {
	names := strings.Fields(`orderkey partkey suppkey linenumber quantity extendedprice discount tax
		returnflag linestatus shipdate commitdate receiptdate shipinstruct shipmode comment`)
	columns := []string{"id"}
	for i := range lines {
		for _, name := range names {
			columns = append(columns, fmt.Sprintf("get(lines, %d).l_%s AS %[2]s_%[1]d", i, name))
		}
	}
	return fmt.Sprintf(`SELECT %s FROM (SELECT id, sort_array(collect_list(line)) AS lines FROM (
		SELECT /*+ REPARTITION_BY_RANGE(60, id) */ monotonically_increasing_id() DIV %d AS id, struct(*) AS line
		FROM lineitem) GROUP BY id) SORT BY id`, strings.Join(columns, ", "), lines)
}

// deleteKeys deletes a twentieth of the rows by their primary key, in 20 commits.
func deleteKeys(ctx context.Context, b *bench, table string) error {
	for i := range 20 {
		keys := fmt.Sprintf(`SELECT l_orderkey, l_linenumber FROM lineitem
			WHERE pmod(hash(l_orderkey, l_linenumber), 400) = %d`, 20*i)
		args := peers.Args{"table": table, "query": keys, "spec": 0, "partition": nil}
		if err := b.spark.Call(ctx, "delete_keys", args, nil); err != nil {
			return err
		}
	}
	return nil
}

// age adds 500 snapshots of one file each, and 10,000 old files that no snapshot names.
func age(ctx context.Context, b *bench, table string) error {
	if err := b.spark.Call(ctx, "append_copies", peers.Args{"table": table, "count": b.scaled(500)}, nil); err != nil {
		return err
	}
	old := time.Now().AddDate(0, 0, -10)
	for i := range b.scaled(10_000) {
		path := filepath.Join(b.warehouse.Dir(table), "data", fmt.Sprintf("%s%05d.parquet", orphanPrefix, i))
		if err := os.WriteFile(path, []byte("PAR1"), 0o644); err != nil {
			return err
		}
		if err := os.Chtimes(path, old, old); err != nil {
			return err
		}
	}
	return nil
}

const orphanPrefix = "orphan-"
