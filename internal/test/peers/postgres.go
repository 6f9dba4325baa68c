package peers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// nobody runs PostgreSQL in the place of root, whom it refuses.
const nobody = 65534

// Postgres starts a PostgreSQL server that lasts as long as the test, and
// returns the URI of its empty database. The URI holds a password.
func Postgres(t testing.TB) (uri string) {
	t.Helper()
	s, err := StartPostgres(t.Context(), Place{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", s.User, s.Password, s.Addr, s.Database)
}

// StartPostgres starts a server with an empty database, for the catalog of a
// store. It makes its own folder, since it may run as another user.
func StartPostgres(ctx context.Context, store Place) (_ *SQLServer, err error) {
	var c cluster
	if c.bin, err = Tool("postgres/bin"); err != nil {
		return nil, err
	}
	if c.bin, err = filepath.EvalSymlinks(c.bin); err != nil {
		return nil, err
	}
	if c.dir, err = os.MkdirTemp("", "sinter-postgres-"); err != nil {
		return nil, err
	}
	s, port, err := newSQLServer("postgresql", "sinter", "postgres", c.dir, store)
	if err == nil {
		err = c.create(s.Password)
	}
	if err == nil {
		// SIGINT, unlike SIGTERM, does not wait for the clients to leave.
		err = s.start(ctx, "ready to accept connections", syscall.SIGINT, c.command("postgres", "-D", "data", "-p", port,
			"--listen-addresses=127.0.0.1", "--unix-socket-directories=", "--fsync=off", "--shared-buffers=16MB",
			"--ssl=on", "--ssl-cert-file="+s.Certificate, "--ssl-key-file="+s.Certificate))
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(c.dir))
	}
	return s, nil
}

// A cluster is PostgreSQL's programs and a folder for their files.
type cluster struct{ bin, dir string }

func (c cluster) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(c.bin, program), args...)
	cmd.Dir = c.dir
	cmd.Env = environ()
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

func (c cluster) create(password string) error {
	file := filepath.Join(c.dir, "password")
	if err := os.WriteFile(file, []byte(password), 0o600); err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		if err := errors.Join(os.Chown(c.dir, nobody, nobody), os.Chown(file, nobody, nobody),
			os.Chown(filepath.Join(c.dir, certificateFile), nobody, nobody)); err != nil {
			return err
		}
	}
	out, err := c.command("initdb", "--pgdata=data", "--username=sinter", "--pwfile=password", "--auth=scram-sha-256",
		"--encoding=UTF8", "--no-locale", "--no-sync").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	return nil
}
