package sqlengine_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine"
	"github.com/sinter/sinter/storage"
)

func TestLogin(t *testing.T) {
	for _, password := range []string{"", "s3cret"} {
		s := startWith(t, password)
		require.NoError(t, s.open("root", password, "").PingContext(t.Context()))
		requireCode(t, s.open("root", "wrong", "").PingContext(t.Context()), 1045)
		requireCode(t, s.open("guest", password, "").PingContext(t.Context()), 1045)
	}
	requireCode(t, startWith(t, "s3cret").open("root", "", "").PingContext(t.Context()), 1045)
}

func TestOnlyLoopbackGoesWithoutAPassword(t *testing.T) {
	engine := start(t).engine
	for _, addr := range []string{":0", "0.0.0.0:0", "[::]:0", "192.0.2.1:0"} {
		_, err := engine.Listen(sqlengine.ServerConfig{Address: addr})
		require.ErrorIs(t, err, sqlengine.ErrNoPassword, addr)
	}
}

func TestServerFilesAreOutOfReach(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (s string)")
	dir := t.TempDir()
	in := filepath.Join(dir, "in")
	out := filepath.Join(dir, "out")
	require.NoError(t, os.WriteFile(in, []byte("private"), 0o600))

	c.fails("SELECT LOAD_FILE('"+in+"')", 1290)
	c.fails("SELECT 1 INTO OUTFILE '"+out+"'", 1290)
	c.fails("SELECT 1 INTO DUMPFILE '"+out+"'", 1290)
	c.fails("LOAD DATA INFILE '"+in+"' INTO TABLE t", 1290)
	_, err := c.try("SET GLOBAL secure_file_priv = ''")
	require.ErrorContains(t, err, "read only")
	require.NoFileExists(t, out)
}

// A blocker is a procedure that runs until it is cancelled.
type blocker struct {
	*procedures.Procedure
	started, cleanedUp chan struct{}
}

func newBlocker() *blocker {
	b := &blocker{started: make(chan struct{}), cleanedUp: make(chan struct{})}
	b.Procedure = fakeProcedure("block", nil, func(ctx context.Context, env procedures.Env, _ procedures.Args) (procedures.Result, error) {
		defer close(b.cleanedUp)
		env.Observe(procedures.Event{Table: storage.Name{Namespace: "db", Table: "t"}, Phase: "write", Done: 3, Total: 8})
		close(b.started)
		<-ctx.Done()
		return procedures.Result{}, ctx.Err()
	})
	return b
}

func TestKillQuery(t *testing.T) {
	b := newBlocker()
	s := start(t, b.Procedure)
	victim := s.connect()
	admin := s.connect()
	id := victim.text("SELECT CONNECTION_ID()")
	done := victim.background("CALL block()")
	<-b.started
	require.Contains(t, admin.text("SHOW PROCESSLIST"), "write db.t, 37%")
	admin.expect("SELECT state FROM information_schema.processlist WHERE id = "+id, "write db.t, 37%")
	admin.exec("KILL QUERY " + id)
	requireCode(t, <-done, 1317)
	victim.expect("SELECT state FROM information_schema.processlist WHERE id = "+id, "running")
}

func TestKillConnection(t *testing.T) {
	b := newBlocker()
	s := start(t, b.Procedure)
	victim := s.connect()
	id := victim.text("SELECT CONNECTION_ID()")
	done := victim.background("CALL block()")
	<-b.started
	s.connect().exec("KILL " + id)
	require.Error(t, <-done)
	_, err := victim.try("SELECT 1")
	require.Error(t, err)
}

func TestDroppedConnectionCancels(t *testing.T) {
	b := newBlocker()
	db := start(t, b.Procedure).open("root", "", "")
	ctx, hangUp := context.WithCancel(t.Context())
	go func() {
		<-b.started
		hangUp()
	}()
	_, err := db.ExecContext(ctx, "CALL block()")
	require.ErrorIs(t, err, context.Canceled)
	<-b.cleanedUp
}

func TestShutdownWaitsForCleanup(t *testing.T) {
	b := newBlocker()
	s := start(t, b.Procedure)
	s.connect() // An idle client must not hold the server up.
	done := s.connect().background("CALL block()")
	<-b.started
	s.stop()
	select {
	case <-b.cleanedUp:
	default:
		t.Fatal("the server stopped before its statement had ended")
	}
	requireCode(t, <-done, 1053)
}

func TestFaultsHaveCodes(t *testing.T) {
	kinds := []error{
		fault.ErrInvalid, fault.ErrUnsupported, fault.ErrRefused, fault.ErrDamaged, fault.ErrConflict,
		errors.Join(fault.ErrUnknownOutcome, context.Canceled), errors.New("disk full"),
	}
	params := []procedures.Param{{Name: "kind", Type: procedures.Int}}
	c := start(t, fakeProcedure("fail", params, func(_ context.Context, _ procedures.Env, args procedures.Args) (procedures.Result, error) {
		return procedures.Result{}, fault.Errorf(kinds[args["kind"].(int32)], "100%% my words")
	})).connect()
	for i, code := range []int{1210, 1235, 1290, 1877, 1213, 1180, 1105} {
		_, err := c.try("CALL fail(?)", i)
		requireCode(t, err, code, "100% my words")
	}
	c.fails("CALL fail(99)", 1105, "internal error") // It panics.
	c.expect("SELECT 1", "1")
}

func TestHugeInputIsRefused(t *testing.T) {
	c := start(t).connect()
	c.fails("SELECT "+strings.Repeat("!", 200_000)+"1", 1436)
	c.fails("SELECT 1"+strings.Repeat("+1", 200_000), 1436)
	c.fails("SELECT REPEAT('ab', 1000000000000)", 1210)
	c.fails("SELECT LPAD('a', 1000000000000, 'b')", 1210)
	c.fails("SELECT '"+strings.Repeat("a", 17<<20)+"'", 1153)
	c.expect("SELECT 5 IN (0"+strings.Repeat(", 5", 20_000)+"), REPEAT('ab', 2), LPAD('a', 3, 'b')", "1|abab|bba")
}

func TestErrorAfterManyRowsReachesTheClient(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (id int)")
	c.exec("INSERT INTO t VALUES (1), (2), (3)")
	rows, err := c.try("SELECT REPEAT('a', IF(id < 3, 300000, 1e12)) FROM t")
	requireCode(t, err, 1210, "repeat()")
	require.Len(t, rows, 2)
}

func TestMultipleStatements(t *testing.T) {
	s := start(t)
	c := s.connect("multiStatements=true")
	c.exec("CREATE TABLE t (id int); INSERT INTO t VALUES (1); ALTER TABLE t COMPACT; SELECT 1; -- done")
	_, err := c.conn.ExecContext(t.Context(), "INSERT INTO t VALUES (2); SELECT nope; INSERT INTO t VALUES (3)")
	requireCode(t, err, 1054)
	c.expect("SELECT id FROM t ORDER BY id", "1", "2")

	s.connect().fails("DELETE FROM t; SELECT 1", 1064, "one statement")
	c.expect("SELECT COUNT(*) FROM t", "2")
}
