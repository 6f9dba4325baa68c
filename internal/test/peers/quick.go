package peers

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

//go:embed QuickFiles.java
var quickFiles []byte

// quickJVM are the JVM's options. They switch off the optimizing compiler, which costs more
// than it saves on thousands of small statements.
const quickJVM = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=512m " +
	"-XX:+UseParallelGC -Xms3g -Xmn1g -XX:+UseTransparentHugePages"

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
	if err := hideHadoopDefaults(dir); err != nil {
		return nil, err
	}
	if err := compileQuickFiles(ctx, dir); err != nil {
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

// hideHadoopDefaults writes empty files that come before Hadoop's own defaults on the class path.
// Those thousand settings are for clusters, yet Spark parses, copies and serializes them all the time.
func hideHadoopDefaults(dir string) error {
	for _, name := range []string{"core", "hdfs", "hdfs-rbf", "mapred", "yarn"} {
		if _, err := writeFile(dir, name+"-default.xml", []byte("<configuration/>")); err != nil {
			return err
		}
	}
	return nil
}

func compileQuickFiles(ctx context.Context, dir string) error {
	jars, err := sparkJars()
	if err != nil {
		return err
	}
	source, err := writeFile(dir, "QuickFiles.java", quickFiles)
	if err != nil {
		return err
	}
	javac := exec.CommandContext(ctx, "javac", "-proc:none", "-cp", filepath.Join(jars, "*"), source)
	if out, err := javac.CombinedOutput(); err != nil {
		return fmt.Errorf("compile %s: %w\n%s", source, err, out)
	}
	return nil
}
