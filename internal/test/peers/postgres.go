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

// nobody is the id of the user who runs PostgreSQL when we are root, because it refuses to run as root.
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

// StartPostgres starts a server with an empty database, for the catalog of a store.
// It makes its own folder, because the server may run as another user.
func StartPostgres(ctx context.Context, store Place) (*SQLServer, error) {
	bin, err := Tool("postgres/bin")
	if err != nil {
		return nil, err
	}
	bin, err = filepath.EvalSymlinks(bin)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "sinter-postgres-")
	if err != nil {
		return nil, err
	}

	s, err := cluster{bin: bin, dir: dir}.start(ctx, store)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return s, nil
}

// A cluster is PostgreSQL's programs and a folder for their files.
type cluster struct {
	bin string
	dir string
}

func (c cluster) start(ctx context.Context, store Place) (*SQLServer, error) {
	s, err := newSQLServer("postgresql", "sinter", "postgres", c.dir, store)
	if err != nil {
		return nil, err
	}
	if err := c.create(s.Password); err != nil {
		return nil, err
	}

	cmd := c.command("postgres", "-D", "data", "-p", s.port,
		"--listen-addresses=127.0.0.1", "--unix-socket-directories=", "--fsync=off", "--shared-buffers=16MB",
		"--ssl=on", "--ssl-cert-file="+s.Certificate, "--ssl-key-file="+s.Certificate)
	// SIGINT, unlike SIGTERM, does not wait for the clients to leave.
	if err := s.start(ctx, "ready to accept connections", syscall.SIGINT, cmd); err != nil {
		return nil, err
	}
	return s, nil
}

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
		for _, path := range []string{c.dir, file, filepath.Join(c.dir, certificateFile)} {
			if err := os.Chown(path, nobody, nobody); err != nil {
				return err
			}
		}
	}

	cmd := c.command("initdb", "--pgdata=data", "--username=sinter", "--pwfile=password", "--auth=scram-sha-256",
		"--encoding=UTF8", "--no-locale", "--no-sync")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	return nil
}
