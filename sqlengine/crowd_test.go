package sqlengine_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

const (
	crowdSize     = 200
	crowdAccounts = 400
	crowdCounters = 40
	openingFunds  = 100
)

// A crowd keeps its own books of what the server acknowledged.
type crowd struct {
	balances [crowdAccounts]atomic.Int64
	counters [crowdCounters]atomic.Int64
	events   atomic.Int64

	transfers, conflicts, compactions atomic.Int64
}

// A member is one connection of the crowd.
type member struct {
	*client
	*crowd
	random *rand.Rand
	id     string
	admin  func(statement string) error
}

func hasCode(err error, code uint16) bool {
	coded, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && coded.Number == code
}

func (m *member) run(statements ...string) error {
	for _, statement := range statements {
		if _, err := m.try(statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

// attempt reports whether the statements succeeded. A conflict is no error.
func (m *member) attempt(statements ...string) (bool, error) {
	err := m.run(statements...)
	if hasCode(err, 1213) {
		m.conflicts.Add(1)
		return false, nil
	}
	return err == nil, err
}

func (m *member) transfer() error {
	from := m.random.IntN(crowdAccounts)
	to := m.random.IntN(crowdAccounts)
	amount := m.random.Int64N(50) + 1
	ok, err := m.attempt("SET TRANSACTION ISOLATION LEVEL "+[]string{"READ COMMITTED", "REPEATABLE READ"}[m.random.IntN(2)], "BEGIN",
		fmt.Sprintf("UPDATE accounts SET balance = balance - %d WHERE id = %d", amount, from),
		fmt.Sprintf("UPDATE accounts SET balance = balance + %d WHERE id = %d", amount, to), "COMMIT")
	if ok {
		m.transfers.Add(1)
		m.balances[from].Add(-amount)
		m.balances[to].Add(amount)
	}
	return err
}

// count adds one to a counter: in one statement, or by writing back what it read.
func (m *member) count() error {
	id := m.random.IntN(crowdCounters)
	statements := []string{fmt.Sprint("UPDATE counters SET n = n + 1 WHERE id = ", id)}
	if m.random.IntN(2) == 0 {
		statements = []string{"BEGIN", fmt.Sprintf("SET @n = (SELECT n FROM counters WHERE id = %d)", id), fmt.Sprint("UPDATE counters SET n = @n + 1 WHERE id = ", id), "COMMIT"}
	}
	ok, err := m.attempt(statements...)
	if ok {
		m.counters[id].Add(1)
	}
	return err
}

func (m *member) audit() error {
	got, err := m.try("SELECT COUNT(*), SUM(balance) FROM accounts")
	if want := fmt.Sprint(crowdAccounts, "|", crowdAccounts*openingFunds); err == nil && got[0] != want {
		return fmt.Errorf("the accounts have %s, not %s", got[0], want)
	}
	return err
}

func (m *member) append() error {
	m.events.Add(3)
	return m.run("BEGIN", "INSERT INTO events VALUES (1), (-1)", "LOAD DATA LOCAL INFILE 'Reader::crowd' INTO TABLE events", "DELETE FROM events WHERE n < 0", "COMMIT")
}

func (m *member) regret() error {
	return m.run("BEGIN", "INSERT INTO accounts VALUES (-1, 7)", "UPDATE accounts SET balance = 0 WHERE id < 3", "ROLLBACK")
}

// interrupted has a statement killed that is under way.
func (m *member) interrupted() error {
	done := m.background("INSERT INTO events SELECT IF(id = 30, -1 - SLEEP(600), -1) FROM counters")
	for {
		select {
		case err := <-done:
			if hasCode(err, 1317) {
				return nil
			}
			return fmt.Errorf("the killed statement gave %w", err)
		case <-time.After(200 * time.Millisecond):
			if err := m.admin("KILL QUERY " + m.id); err != nil {
				return err
			}
		}
	}
}

func (m *member) maintain() error {
	table := []string{"accounts", "counters", "events"}[m.random.IntN(3)]
	ok, err := m.attempt(fmt.Sprintf([]string{
		"ALTER TABLE %s COMPACT 'minor'", "ALTER TABLE %s COMPACT 'major'", "OPTIMIZE TABLE %s", "OPTIMIZE TABLE %s", "CALL rewrite_manifests('%s')",
	}[m.random.IntN(5)], table))
	if ok {
		m.compactions.Add(1)
	}
	return err
}

func (m *member) live() error {
	steps := []func() error{m.transfer, m.transfer, m.transfer, m.count, m.count, m.audit, m.audit, m.append, m.regret, m.interrupted, m.maintain}
	count := 5
	if testing.Short() { // The race detector makes each step some twenty times slower.
		count = 1
	}
	for range count {
		if err := steps[m.random.IntN(len(steps))](); err != nil {
			return err
		}
	}
	// It leaves a transaction open, for a KILL or the dropped connection to end.
	if err := m.run("BEGIN", "INSERT INTO events VALUES (-1)"); err != nil || m.random.IntN(2) == 0 {
		return err
	}
	return m.admin("KILL " + m.id)
}

func (c *crowd) gather(t *testing.T, s *server, admin *client) {
	var mu sync.Mutex
	command := func(statement string) error {
		mu.Lock()
		defer mu.Unlock()
		_, err := admin.try(statement)
		return err
	}
	pool := s.open("root", s.password, "")
	pool.SetMaxIdleConns(0)
	members := make([]*member, crowdSize)
	for i := range members {
		conn, err := pool.Conn(t.Context())
		require.NoError(t, err)
		m := &member{client: &client{t, conn}, crowd: c, random: rand.New(rand.NewPCG(7, uint64(i))), admin: command}
		m.id = m.text("SELECT CONNECTION_ID()")
		members[i] = m
	}
	var g errgroup.Group
	for _, m := range members {
		g.Go(func() error {
			defer func() { _ = m.conn.Close() }() // It may have been killed.
			return m.live()
		})
	}
	require.NoError(t, g.Wait())
	require.Eventually(t, func() bool { return len(admin.rows("SHOW PROCESSLIST")) == 1 }, time.Minute, 10*time.Millisecond)
}

func TestCrowd(t *testing.T) {
	mysql.RegisterReaderHandler("crowd", func() io.Reader { return strings.NewReader("1\n1\n") })
	s := start(t)
	admin := s.connect()
	admin.exec("CREATE TABLE accounts (id int, balance bigint) PARTITIONED BY (bucket(2, id))")
	admin.exec("CREATE TABLE counters (id int, n bigint) TBLPROPERTIES ('format-version' = '3')")
	admin.exec("CREATE TABLE events (n int)")
	const fill = "INSERT INTO %s WITH RECURSIVE ids (id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM ids WHERE id + 1 < %d) SELECT id, %d FROM ids"
	admin.exec(fmt.Sprintf(fill, "accounts", crowdAccounts, openingFunds))
	admin.exec(fmt.Sprintf(fill, "counters", crowdCounters, 0))
	admin.exec("OPTIMIZE TABLE events") // What the first job starts is no leak.
	goroutines := busyGoroutines()
	descriptors := openFiles()

	c := &crowd{}
	c.gather(t, s, admin)
	t.Logf("%d transfers, %d conflicts, %d compactions", c.transfers.Load(), c.conflicts.Load(), c.compactions.Load())
	require.Positive(t, c.transfers.Load()*c.compactions.Load())
	admin.expect(fmt.Sprintf("SELECT id, balance - %d FROM accounts ORDER BY id", openingFunds), books(c.balances[:])...)
	admin.expect("SELECT id, n FROM counters ORDER BY id", books(c.counters[:])...)
	admin.expect("SELECT n, COUNT(*) FROM events GROUP BY n", fmt.Sprint("1|", c.events.Load()))
	for _, table := range []string{"accounts", "counters", "events"} {
		require.Empty(t, strayFiles(s, admin, table))
	}
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		const polling = 1 // the goroutine that runs this function
		assert.LessOrEqual(t, busyGoroutines(), goroutines+polling)
		assert.Subset(t, descriptors, openFiles())
	}, 20*time.Second, 50*time.Millisecond)
}

func books(values []atomic.Int64) (rows []string) {
	for i := range values {
		rows = append(rows, fmt.Sprint(i, "|", values[i].Load()))
	}
	return rows
}

// strayFiles returns the data files, delete files and manifests that no snapshot of a table has.
func strayFiles(s *server, c *client, table string) (stray []string) {
	used := map[string]bool{}
	for _, query := range []string{"file_path FROM %s$all_files", "path FROM %s$all_manifests", "manifest_list FROM %s$snapshots"} {
		for _, path := range c.rows(fmt.Sprintf("SELECT DISTINCT "+query, table)) {
			used[filepath.Base(path)] = true
		}
	}
	require.NoError(s.t, filepath.WalkDir(filepath.Join(s.warehouse, "db", table), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !used[entry.Name()] && !strings.HasSuffix(path, ".metadata.json") {
			stray = append(stray, path)
		}
		return err
	}))
	return stray
}

// busyGoroutines leaves out those of database/sql, whose pools come and go.
func busyGoroutines() int {
	stacks := make([]byte, 16<<20)
	all := strings.Split(string(stacks[:runtime.Stack(stacks, true)]), "\n\n")
	return len(slices.DeleteFunc(all, func(stack string) bool { return strings.Contains(stack, "created by database/sql") }))
}

// openFiles lists the process's files and sockets, where the system tells, but for the pooled ones of SQLite.
func openFiles() (targets []string) {
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		if target, err := os.Readlink(link); err == nil && !strings.Contains(filepath.Base(target), ".db") {
			targets = append(targets, target)
		}
	}
	return targets
}
