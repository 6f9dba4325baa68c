package metastore

import (
	"context"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/props"
)

func TestCallsOfEachVersion(t *testing.T) {
	for version, without := range map[string][]string{
		"2.2":   {"get_table_req", "get_table_objects_by_name_req"},
		"4.0.1": {"get_table", "get_table_objects_by_name"},
	} {
		t.Run(version, func(t *testing.T) {
			f := newFake()
			for i := range 1999 {
				f.tables[fmt.Sprint("n", i)] = &hms.Table{TableName: fmt.Sprint("n", i)}
			}
			uri, _ := f.serve(t, without...)
			c, base := withTable(t, uri, nil)
			renamed := base
			renamed.Name.Table = "renamed"
			aliases, err := c.Aliases(t.Context(), renamed)
			require.NoError(t, err)
			require.Equal(t, []string{base.Location}, aliases)
			require.NoError(t, commit(t.Context(), c, base))
			require.ErrorIs(t, commit(t.Context(), c, base), catalog.ErrStale)
			require.ErrorIs(t, c.DropAt(t.Context(), base), catalog.ErrStale)
			f.with(func() {
				require.Equal(t, 20, f.fetches)
				require.Empty(t, f.locks)
			})
		})
	}
}

func TestNoLocksOnAnOldServerIsRefused(t *testing.T) {
	f := newFake()
	uri, _ := f.serve(t)
	c, base := withTable(t, uri, map[string]string{locksKey: "false"})
	err := commit(t.Context(), c, base)
	require.ErrorIs(t, err, fault.ErrRefused)
	require.NotErrorIs(t, err, fault.ErrUnknownOutcome)
	f.with(func() {
		require.Len(t, f.tables, 1)
		require.Equal(t, base.Location, pointer(f.tables["t"]))
	})
}

func TestAnswersAfterTheChange(t *testing.T) {
	for name, c := range map[string]struct {
		altered func(*fake) error
		want    error
	}{
		"a listener failed":      {func(*fake) error { return &hms.MetaException{Message: "listener"} }, nil},
		"the server tried twice": {func(*fake) error { return &hms.MetaException{Message: "The table has been modified."} }, nil},
		"a listener was denied":  {func(*fake) error { return &hms.MetaException{Message: "Permission denied"} }, nil},
		"the lock timed out":     {func(f *fake) error { f.locks = nil; return nil }, fault.ErrUnknownOutcome},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake()
			uri, _ := f.serve(t)
			tables, base := withTable(t, uri, nil)
			f.with(func() { f.altered = func() error { return c.altered(f) } })
			require.ErrorIs(t, commit(t.Context(), tables, base), c.want)
			f.with(func() { require.FileExists(t, pointer(f.tables["t"])) })
		})
	}
}

func TestDenied(t *testing.T) {
	t.Setenv("HADOOP_USER_NAME", "janitor")
	f := newFake()
	f.refusal = &hms.MetaException{Message: "AccessControlException: no\n\tat org.apache"}
	uri, _ := f.serve(t)
	c, base := withTable(t, uri, nil)
	err := commit(t.Context(), c, base)
	require.True(t, catalog.IsRejected(err))
	require.ErrorContains(t, err, `does not let user "janitor" alter table db.t (AccessControlException: no)`)
}

func TestListenerIsDeniedAfterEachChange(t *testing.T) {
	f := newFake()
	f.altered = func() error { return &hms.MetaException{Message: "Permission denied"} }
	uri, _ := f.serve(t)
	c, _ := withTable(t, uri, nil)
	moved := catalog.Name{Namespace: "db", Table: "moved"}
	require.NoError(t, c.Rename(t.Context(), [][2]catalog.Name{{tableT, moved}}))
	require.NoError(t, c.Drop(t.Context(), moved))
}

// The request that got no answer joins the queue only just before the next.
func TestLateLockRequestIsWithdrawn(t *testing.T) {
	f := newFake()
	uri, _ := f.serve(t)
	c, base := withTable(t, uri, map[string]string{lockTimeoutKey: "2000"})
	f.with(func() { f.holdBack = true })
	require.NoError(t, commit(t.Context(), c, base))
	f.with(func() { require.Empty(t, f.locks) })
}

func TestWaitingLeavesNoLock(t *testing.T) {
	f := newFake()
	f.locks = []int64{77}
	uri, _ := f.serve(t)
	c, base := withTable(t, uri, map[string]string{lockTimeoutKey: "50"})
	err := commit(t.Context(), c, base)
	require.ErrorIs(t, err, fault.ErrConflict)
	require.ErrorContains(t, err, "lock 77, of etl on worker")

	r, err := Open(t.Context(), uri, "", "", props.New(map[string]string{heartbeatKey: "1"}))
	require.NoError(t, err)
	defer r.Close()
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = r.(*registry).lock(brief, tableT)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	f.with(func() { require.Equal(t, []int64{77}, f.locks) })

	time.AfterFunc(20*time.Millisecond, func() { f.with(func() { f.locks = f.locks[1:] }) })
	l, err := r.(*registry).lock(t.Context(), tableT)
	require.NoError(t, err)
	defer l.release(t.Context())
	require.Eventually(t, func() (alive bool) { f.with(func() { alive = f.beats > 2 }); return alive }, time.Minute, time.Millisecond)
}

func TestFailover(t *testing.T) {
	f := newFake()
	dead, stop := f.serve(t)
	stop()
	first, stop := f.serve(t)
	second, _ := f.serve(t)
	c, base := withTable(t, dead+","+first+", "+second, nil)
	stop()
	require.NoError(t, commit(t.Context(), c, base))
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	dead, stop := listen(t, func(net.Conn) {})
	stop()
	silent, _ := listen(t, func(c net.Conn) { _, _ = io.Copy(io.Discard, c) })
	sasl, _ := listen(t, func(c net.Conn) { _, _ = io.WriteString(c, "\x04\x00\x00\x00\x13Invalid status -128") })
	for _, c := range []struct{ uri, key, value, want string }{
		{dead, "", "", "cannot reach the Hive Metastore"},
		{silent, timeoutKey, "20ms", "no reply in 20ms"},
		{sasl, "", "", "Kerberos (SASL)"},
		{dead, saslKey, "true", "Kerberos (SASL)"},
		{dead, clientsKey, "0", "clients is"},
		{dead, timeoutKey, "soon", "number of seconds"},
		{"thrift://me:hush@127.0.0.1:1", "", "", "thrift://HOST:PORT"},
	} {
		_, err := Open(t.Context(), c.uri, "", "", props.New(map[string]string{c.key: c.value}))
		require.ErrorContains(t, err, c.want)
		require.NotContains(t, err.Error(), "hush")
	}
	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := Open(brief, silent, "", "", props.New(nil))
	require.ErrorIs(t, err, context.DeadlineExceeded)
}
