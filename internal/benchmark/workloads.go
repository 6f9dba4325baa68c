package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/sinter/sinter/internal/peers"
)

// A workload is a table, and a statement that both engines run on it word for
// word. In both, $t stands for the table's name.
type workload struct {
	name      string
	load      []string // for Spark; the view lineitem holds the rows
	statement string
}

var workloads = []workload{
	{"small-files", []string{lineitemIn(1500)}, binpack},
	{"large-files", []string{lineitemIn(12)}, binpack},
}

// Spark runs one task per output file, so the target is small enough to give it several.
const binpack = "CALL system.rewrite_data_files(table => '$t', " +
	"options => map('rewrite-all', 'true', 'target-file-size-bytes', '41943040'))"

// lineitemIn writes the rows in key order, into that many files of about equal size.
func lineitemIn(files int) string {
	return fmt.Sprintf(`CREATE TABLE $t
		TBLPROPERTIES ('write.distribution-mode'='none', 'write.parquet.compression-codec'='zstd')
		AS SELECT /*+ REPARTITION_BY_RANGE(%d, l_orderkey) */ * FROM lineitem SORT BY l_orderkey, l_linenumber`, files)
}

// generate makes TPC-H's lineitem a view in Spark.
func (b bench) generate(ctx context.Context, scale float64) error {
	tpchgen, err := peers.Tool("venv/bin/tpchgen-cli")
	if err != nil {
		return err
	}
	dir := filepath.Join(string(b.warehouse), "tpch")
	cmd := exec.CommandContext(ctx, tpchgen, "parquet", "--tables=lineitem", fmt.Sprint("--scale-factor=", scale), "--output-dir="+dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("tpchgen-cli: %w\n%s", err, out)
	}
	return b.exec(ctx, "CREATE TEMPORARY VIEW lineitem AS SELECT * FROM parquet.`"+dir+"`")
}
