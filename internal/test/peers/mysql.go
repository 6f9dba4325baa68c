package peers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// StartMySQL starts Oracle's server with an empty database, for the catalog of a store.
func StartMySQL(ctx context.Context, dir string, store Place) (*SQLServer, error) {
	mysqld, err := Tool("mysqld/bin/mysqld")
	if err != nil {
		return nil, err
	}
	if dir, err = os.MkdirTemp(dir, "mysql-"); err != nil {
		return nil, err
	}
	s, port, err := newSQLServer("mysql", "root", "lake", dir, store)
	if err != nil {
		return nil, err
	}
	setup := filepath.Join(dir, "setup.sql")
	if err := os.WriteFile(setup, fmt.Appendf(nil, "ALTER USER root@localhost IDENTIFIED BY '%s';\nCREATE DATABASE lake;\n", s.Password), 0o600); err != nil {
		return nil, err
	}
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(mysqld, "--no-defaults", "--datadir="+filepath.Join(dir, "data"), "--tmpdir="+dir,
			"--ssl-cert="+s.Certificate, "--ssl-key="+s.Certificate, "--skip-log-bin", "--performance-schema=OFF", "--innodb-buffer-pool-size=32M",
			"--innodb-redo-log-capacity=8M", "--innodb-doublewrite=OFF", "--innodb-flush-method=nosync", "--innodb-use-native-aio=OFF")
		if os.Geteuid() == 0 {
			args = append(args, "--user=root")
		}
		cmd.Args = append(cmd.Args, args...)
		cmd.Dir = dir
		cmd.Env = environ()
		return cmd
	}
	if out, err := command("--initialize-insecure").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initialize MySQL: %w\n%s", err, out)
	}
	// An orderly shutdown takes seconds. The socket's path is relative to the data, so that it is short enough.
	err = s.start(ctx, "ready for connections", os.Kill,
		command("--bind-address=127.0.0.1", "--port="+port, "--socket=mysql.sock", "--mysqlx=OFF", "--init-file="+setup))
	if err != nil {
		return nil, err
	}
	return s, nil
}
