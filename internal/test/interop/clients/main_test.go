//go:build interop

package clients

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

const password = "s3cret-for-tests"

var (
	sinter     *peers.Sinter
	host, port string
)

const everyType = `(
  id int NOT NULL COMMENT 'the key', flag boolean, big bigint, single float, wide double, exact decimal(38,9), day date, clock time,
  wall timestamp_ntz, instant timestamp, words string, uid uuid, bytes binary, list array<int>, pairs map<string,bigint>, nest struct<a:string>)`

// Every client reads shop.kinds.
const fixture = `
CREATE DATABASE shop;
CREATE TABLE shop.kinds ` + everyType + `;
INSERT INTO shop.kinds VALUES (
  1, true, -9223372036854775807, 1.5, 0.1e0 + 0.2e0, 12345678901234567890123456789.000000001, '1969-12-31', '23:59:58.000005',
  '2024-02-29 01:02:03.000004', '2040-01-01 00:00:00.5', 'naïve 🧊 ''q''', '123e4567-e89b-12d3-a456-426614174000', x'00ff275c',
  '[1, 2]', '{"k": 9007199254740993}', '{"a": "é"}');
INSERT INTO shop.kinds (id) VALUES (2);
CREATE USER analyst IDENTIFIED BY '` + password + `';
GRANT ALL ON shop.* TO analyst;
GRANT ALL ON restored.* TO analyst`

var columns = strings.Fields("id flag big single wide exact day clock wall instant words uid bytes list pairs nest")

func TestMain(m *testing.M) {
	if err := run(context.Background(), m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, m *testing.M) (err error) {
	dir, err := os.MkdirTemp("", "sinter-clients-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if sinter, err = peers.StartSinter(ctx, "../../../../bin/sinter", peers.Warehouse(dir)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sinter.Close()) }()
	if host, port, err = net.SplitHostPort(sinter.Addr()); err != nil {
		return err
	}
	for statement := range strings.SplitSeq(fixture, ";\n") {
		if _, err := sinter.Query(ctx, statement); err != nil {
			return err
		}
	}
	if m.Run() != 0 {
		return errors.New("the tests of clients failed")
	}
	return nil
}

// query runs a statement as root, and returns the first column.
func query(t *testing.T, statement string) []string {
	t.Helper()
	answer, err := sinter.Query(t.Context(), statement)
	require.NoError(t, err)
	if len(answer.Rows) == 0 {
		return nil
	}
	return answer.Column(answer.Columns[0])
}

// smallFiles makes a table with the ids 1 to 3, each in a file and snapshot of its own.
func smallFiles(t *testing.T) string {
	table := "shop." + strings.NewReplacer("/", "_", "=", "_", "-", "_").Replace(strings.ToLower(t.Name()))
	query(t, "CREATE TABLE "+table+" (id bigint)")
	for id := 1; id <= 3; id++ {
		query(t, fmt.Sprintf("INSERT INTO %s VALUES (%d)", table, id))
	}
	return table
}

// requireFiles checks that a table of smallFiles has kept its rows, in so many files and snapshots.
func requireFiles(t *testing.T, table string, files, snapshots int) {
	t.Helper()
	require.Equal(t, []string{"1", "2", "3"}, query(t, "SELECT id FROM "+table+" ORDER BY id"))
	require.Len(t, query(t, "SELECT file_path FROM "+table+".files"), files)
	require.Len(t, query(t, "SELECT snapshot_id FROM "+table+".snapshots"), snapshots)
}

// eachTransport gives a client, with and without TLS, a table of smallFiles.
// The client is to compact it WHERE id < 3, and then expire all its history.
func eachTransport(t *testing.T, client func(t *testing.T, tls bool, table string)) {
	for _, tls := range []bool{false, true} {
		t.Run(fmt.Sprint("tls=", tls), func(t *testing.T) {
			t.Parallel()
			table := smallFiles(t)
			client(t, tls, table)
			requireFiles(t, table, 2, 1)
		})
	}
}

func tool(t *testing.T, name string) string {
	path, err := peers.Tool(name)
	require.NoError(t, err)
	return path
}

// A program is a client to run.
type program struct {
	args  []string
	env   []string
	input string
}

// output runs the program, which must succeed.
func (p program) output(t *testing.T) string {
	t.Helper()
	out, stderr, err := p.run(t)
	require.NoError(t, err, "%s\n%s", out, stderr)
	return out
}

func (p program) run(t *testing.T) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	cmd, err := peers.Client(ctx, p.args[0], p.args[1:]...)
	require.NoError(t, err)
	var complaints strings.Builder
	cmd.Env = append(cmd.Env, p.env...)
	cmd.Stdin = strings.NewReader(p.input)
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	return string(out), complaints.String(), err
}

func choose(tls bool, with, without string) string {
	if tls {
		return with
	}
	return without
}
