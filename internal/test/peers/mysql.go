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
	dir, err = os.MkdirTemp(dir, "mysql-")
	if err != nil {
		return nil, err
	}
	s, err := newSQLServer("mysql", "root", "lake", dir, store)
	if err != nil {
		return nil, err
	}
	statements := fmt.Sprintf("ALTER USER root@localhost IDENTIFIED BY '%s';\nCREATE DATABASE lake;\n", s.Password)
	setup, err := writeFile(dir, "setup.sql", []byte(statements))
	if err != nil {
		return nil, err
	}

	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(mysqld, "--no-defaults", "--datadir="+filepath.Join(dir, "data"), "--tmpdir="+dir,
			"--ssl-cert="+s.Certificate, "--ssl-key="+s.Certificate, "--skip-log-bin", "--performance-schema=OFF",
			"--innodb-buffer-pool-size=32M", "--innodb-redo-log-capacity=8M", "--innodb-doublewrite=OFF",
			"--innodb-flush-method=nosync", "--innodb-use-native-aio=OFF")
		cmd.Args = append(cmd.Args, args...)
		if os.Geteuid() == 0 {
			cmd.Args = append(cmd.Args, "--user=root")
		}
		cmd.Dir = dir
		cmd.Env = environ()
		return cmd
	}
	if out, err := command("--initialize-insecure").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initialize MySQL: %w\n%s", err, out)
	}

	// The socket's path is relative to the data folder, so that it is short enough.
	server := command("--bind-address=127.0.0.1", "--port="+s.port, "--socket=mysql.sock", "--mysqlx=OFF",
		"--init-file="+setup)
	// We kill the server at the end, because an orderly shutdown takes seconds.
	if err := s.start(ctx, "ready for connections", os.Kill, server); err != nil {
		return nil, err
	}
	return s, nil
}
