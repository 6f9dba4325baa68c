package peers

import (
	"context"
	"os/exec"
)

// Client returns a command that runs a MySQL client, or a program that loads one of the drivers.
// It tells the program where MariaDB's libraries are, because the system would not find them.
func Client(ctx context.Context, program string, args ...string) (*exec.Cmd, error) {
	libraries, err := Tool("mariadb/libraries")
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(environ(), "LD_LIBRARY_PATH="+libraries, "MARIADB_PLUGIN_DIR="+libraries+"/libmariadb3/plugin")
	return cmd, nil
}
