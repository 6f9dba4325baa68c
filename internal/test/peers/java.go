package peers

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
)

// JavaCommand returns the command that runs a program of one source file, which it writes into dir.
// The program can use Iceberg's Java library and the libraries that come with Spark. Its arguments
// are the properties of the place's catalog, as names and values in turn.
func JavaCommand(ctx context.Context, dir, name string, source []byte, place Place) (*exec.Cmd, error) {
	jars, err := Tool("jars")
	if err != nil {
		return nil, err
	}
	libraries, err := sparkJars()
	if err != nil {
		return nil, err
	}
	if err := hideHadoopDefaults(dir); err != nil {
		return nil, err
	}
	path, err := writeFile(dir, name, source)
	if err != nil {
		return nil, err
	}

	folders := []string{dir, classPath(jars), filepath.Join(libraries, "*")}
	cmd := exec.CommandContext(ctx, "java", "-Xms1g", "-Xmx3g", "-XX:+UseParallelGC",
		"-cp", strings.Join(folders, string(filepath.ListSeparator)), path, "warehouse", place.Warehouse)
	for key, value := range place.Spark {
		cmd.Args = append(cmd.Args, key, value)
	}
	cmd.Env = environ()
	return cmd, nil
}
