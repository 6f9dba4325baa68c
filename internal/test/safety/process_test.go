package safety

import (
	"bufio"
	"context"
	"database/sql"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
)

func TestRealBinary(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "sinter")
	build := exec.CommandContext(t.Context(), "go", "build", "-tags", "gms_pure_go,sinter_quick", "-ldflags", "-s -w", "-o", binary, "../../../cmd/sinter")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)

	t.Run("kill -9", func(t *testing.T) {
		eachVersion(t, func(t *testing.T, version int) { killAtRandom(t, binary, version, 50) })
	})
	t.Run("stop", func(t *testing.T) { stopAJob(t, binary) })
	t.Run("shut down", func(t *testing.T) { shutDownDuringAJob(t, binary) })
}

// A server is a running `sinter serve`.
type server struct {
	*exec.Cmd
	db *sql.DB
	// conns are the client's sockets, the first of them first.
	conns chan net.Conn
}

func serve(t *testing.T, binary, warehouse string) *server {
	s := &server{Cmd: exec.Command(binary, "serve", "--listen", "127.0.0.1:0", "--http", "off", "--warehouse", warehouse), conns: make(chan net.Conn, 100)}
	log, err := s.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, s.Start())
	t.Cleanup(s.kill)
	cfg := mysql.NewConfig()
	for lines := bufio.NewScanner(log); cfg.Addr == "" && lines.Scan(); {
		if _, after, ok := strings.Cut(lines.Text(), "addr="); ok {
			cfg.Addr = strings.Fields(after)[0]
		}
	}
	require.True(t, strings.HasPrefix(cfg.Addr, "127.0.0.1:"), "the server did not start")
	go func() { _, _ = io.Copy(io.Discard, log) }()
	cfg.Net = "tcp"
	cfg.User = "root"
	cfg.DBName = "db"
	cfg.Logger = &mysql.NopLogger{}
	cfg.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		s.conns <- conn
		return conn, err
	}
	connector, err := mysql.NewConnector(cfg)
	require.NoError(t, err)
	s.db = sql.OpenDB(connector)
	return s
}

// kill may be called on a server that has ended.
func (s *server) kill() {
	_ = s.Process.Kill()
	_ = s.Wait()
	if s.db != nil {
		_ = s.db.Close()
	}
}

// vals is the val of each row, by id.
type vals map[int64]int64

// nextStatement returns a random statement and the rows that it leads to.
func nextStatement(r *rand.Rand, rows vals, lastID *int64) (string, vals) {
	next := maps.Clone(rows)
	residue := r.Int64N(7)
	switch r.IntN(10) {
	case 0, 1:
		var values []string
		for range 8 {
			*lastID++
			next[*lastID] = 0
			values = append(values, fmt.Sprintf("(%d, 'p%d', 0)", *lastID, *lastID%2))
		}
		return "INSERT INTO t VALUES " + strings.Join(values, ", "), next
	case 2, 3:
		for id := range next {
			if id%7 == residue {
				next[id]++
			}
		}
		return fmt.Sprintf("UPDATE t SET val = val + 1 WHERE id %% 7 = %d", residue), next
	case 4:
		maps.DeleteFunc(next, func(id, _ int64) bool { return id%7 == residue })
		return fmt.Sprintf("DELETE FROM t WHERE id %% 7 = %d", residue), next
	}
	maintenance := []string{
		"ALTER TABLE t COMPACT 'minor'", "ALTER TABLE t COMPACT 'major'", "ALTER TABLE t COMPACT 'full'",
		"CALL rewrite_data_files('t', options => map('rewrite-all', 'true', 'partial-progress.enabled', 'true'))",
		"CALL expire_snapshots('t', NOW() + INTERVAL 1 HOUR)", "CALL remove_orphan_files('t')",
	}
	return maintenance[r.IntN(len(maintenance))], next
}

func killAtRandom(t *testing.T, binary string, version, kills int) {
	tbl := testkit.New(t).Create("t", version, testkit.ByPart)
	tbl.Insert("p0", 0)
	var (
		r         = rand.New(rand.NewPCG(1, uint64(version)))
		rows      = vals{0: 0}
		lastID    int64
		midflight int
	)
	for range kills {
		tbl.Age()
		s := serve(t, binary, tbl.Dir)
		// The restart is the only recovery there is.
		_, err := s.db.ExecContext(t.Context(), "SELECT COUNT(*) FROM t")
		require.NoError(t, err)
		var killed sync.WaitGroup
		delay := time.Duration(r.Int64N(int64(150 * time.Millisecond)))
		killed.Go(func() {
			time.Sleep(delay)
			_ = s.Process.Kill()
		})
		statement := ""
		pending := rows
		for err == nil {
			rows = pending
			statement, pending = nextStatement(r, rows, &lastID)
			_, err = s.db.ExecContext(t.Context(), statement)
		}
		killed.Wait()
		s.kill()
		require.NotErrorAs(t, err, new(*mysql.MySQLError), statement)

		got := vals{}
		for _, row := range tbl.Read(tbl.Head()) {
			require.NotContains(t, got, row.ID(), "a row is there twice after %s", statement)
			got[row.ID()] = row[testkit.ValField].(int64)
		}
		require.Contains(t, []vals{rows, pending}, got, "killed during %s", statement)
		rows = got
		tbl.RequireWhole(false)
		// Metadata files also become strays by leaving the log.
		if slices.ContainsFunc(tbl.Strays(), func(f string) bool { return !strings.HasSuffix(f, ".json") }) {
			midflight++
		}
	}
	require.Positive(t, midflight, "no kill met a statement at work")
}

func stopAJob(t *testing.T, binary string) {
	for name, stop := range map[string]func(s *server, id int) error{
		// Ctrl-C in a client sends this.
		"KILL QUERY": func(s *server, id int) error {
			_, err := s.db.Exec(fmt.Sprint("KILL QUERY ", id))
			return err
		},
		"dropped connection": func(s *server, _ int) error { return (<-s.conns).Close() },
	} {
		t.Run(name, func(t *testing.T) {
			job := startBlockedJob(t, binary)
			require.NoError(t, stop(job.server, job.connectionID))
			require.Error(t, <-job.ended)
			eventually(t, job.tbl, func(files []string) bool { return slices.Equal(job.filesBefore, files) })
			require.NoError(t, job.lock.Rollback())
			job.tbl.RequireIDs(3, 4, 5, 8, 9, 10)
		})
	}
}

func shutDownDuringAJob(t *testing.T, binary string) {
	for _, signal := range []os.Signal{syscall.SIGTERM, os.Interrupt} {
		t.Run(signal.String(), func(t *testing.T) {
			job := startBlockedJob(t, binary)
			head := job.tbl.Head()
			address := (<-job.server.conns).RemoteAddr().String()
			require.NoError(t, job.server.Process.Signal(signal))
			require.Eventually(t, func() bool {
				conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
				if err == nil {
					_ = conn.Close()
				}
				return err != nil
			}, 10*time.Second, 10*time.Millisecond, "the server still listens")

			require.NoError(t, job.lock.Rollback())
			<-job.ended // The connection may be closed before the answer is sent.
			require.NoError(t, job.server.Wait())
			require.NotEqual(t, head, job.tbl.Head(), "the finished work was not committed")
			require.Empty(t, job.tbl.Strays())
			job.tbl.RequireIDs(3, 4, 5, 8, 9, 10)
		})
	}
}

// A blockedJob is a server's COMPACT that has written every file, and waits for a lock on the catalog.
type blockedJob struct {
	tbl          *testkit.Table
	filesBefore  []string
	server       *server
	connectionID int
	lock         *sql.Tx
	ended        chan error
}

func startBlockedJob(t *testing.T, binary string) *blockedJob {
	tbl := fragmented(t, 2)
	job := &blockedJob{tbl: tbl, server: serve(t, binary, tbl.Dir), filesBefore: tbl.OnDisk(), ended: make(chan error)}
	conn, err := job.server.db.Conn(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() }) // It may be broken.
	require.NoError(t, conn.QueryRowContext(t.Context(), "SELECT CONNECTION_ID()").Scan(&job.connectionID))

	job.lock, err = tbl.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	go func() {
		_, err := conn.ExecContext(t.Context(), "ALTER TABLE t COMPACT")
		job.ended <- err
	}()
	metadataFiles := func(files []string) int { return strings.Count(strings.Join(files, " "), ".json") }
	eventually(t, tbl, func(files []string) bool { return metadataFiles(files) > metadataFiles(job.filesBefore) })
	return job
}

// eventually gives up well before the server would give up on the lock, so only
// the stop can have ended the job.
func eventually(t *testing.T, tbl *testkit.Table, reached func(files []string) bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !reached(tbl.OnDisk()); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "the files are still %v", tbl.OnDisk())
	}
}
