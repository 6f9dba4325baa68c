package peers

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

//go:embed QuickFiles.java
var quickFiles []byte

// On thousands of small statements, the optimizing compiler costs more than it saves.
const quickJVM = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=512m -XX:+UseParallelGC -Xms3g -Xmn1g -XX:+UseTransparentHugePages"

// StartQuickSpark starts a Spark that is quick at small statements, and writes one file per INSERT and partition.
func StartQuickSpark(ctx context.Context, w Warehouse) (*Spark, error) {
	jars, err := Tool("jars")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(string(w), ".spark-")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(hideHadoopDefaults(dir), compileQuickFiles(ctx, dir)); err != nil {
		return nil, err
	}
	return StartSpark(ctx, w, map[string]string{
		"spark.driver.memory":           "3g",
		"spark.driver.extraClassPath":   dir + string(filepath.ListSeparator) + classPath(jars),
		"spark.driver.extraJavaOptions": quickJVM + glueOptions,
		"spark.hadoop.fs.file.impl":     "QuickFiles",
		"spark.hadoop.hadoop.tmp.dir":   dir,

		"spark.sql.adaptive.enabled":           "false",
		"spark.sql.shuffle.partitions":         "1",
		"spark.sql.leafNodeDefaultParallelism": "1",

		// The tests repeat their queries, and nobody looks at the plans.
		"spark.sql.codegen.cache.maxEntries":          "4000",
		"spark.sql.artifact.isolation.enabled":        "false",
		"spark.sql.ui.explainMode":                    "simple",
		"spark.python.sql.dataFrameDebugging.enabled": "false",
		"spark.broadcast.compress":                    "false",
	})
}

// hideHadoopDefaults puts empty files before those in Hadoop's jars. Their thousand
// settings are for clusters, yet Spark parses, copies and serializes them all the time.
func hideHadoopDefaults(dir string) (err error) {
	for _, name := range []string{"core", "hdfs", "hdfs-rbf", "mapred", "yarn"} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name+"-default.xml"), []byte("<configuration/>"), 0o666))
	}
	return err
}

func compileQuickFiles(ctx context.Context, dir string) error {
	jars, err := sparkJars()
	if err != nil {
		return err
	}
	source := filepath.Join(dir, "QuickFiles.java")
	if err := os.WriteFile(source, quickFiles, 0o666); err != nil {
		return err
	}
	if out, err := exec.CommandContext(ctx, "javac", "-proc:none", "-cp", filepath.Join(jars, "*"), source).CombinedOutput(); err != nil {
		return fmt.Errorf("compile %s: %w\n%s", source, err, out)
	}
	return nil
}
