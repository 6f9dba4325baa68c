package sqlengine_test

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/sqlengine"
	"github.com/sinter/sinter/storage"
)

// A server is a running server on loopback, with an empty database named db.
type server struct {
	t         *testing.T
	warehouse string
	state     string
	catalog   *storage.Catalog
	engine    *sqlengine.Engine
	addr      string
	password  string
	stop      func()
}

func start(t *testing.T, extra ...*procedures.Procedure) *server { return startWith(t, "", extra...) }

func startWith(t *testing.T, password string, extra ...*procedures.Procedure) *server {
	return startLimited(t, password, 0, extra...)
}

// startLimited starts a server with a memory limit, of which queries may keep half. With 0 it has the defaults.
func startLimited(t *testing.T, password string, memory int64, extra ...*procedures.Procedure) *server {
	s := &server{t: t, warehouse: t.TempDir(), state: t.TempDir(), password: password}
	var err error
	s.catalog, err = storage.Open(t.Context(), storage.Config{Warehouse: s.warehouse, CatalogName: "lake", MemoryLimit: memory})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.catalog.Close()) })
	require.NoError(t, s.catalog.CreateNamespace(t.Context(), "db"))
	svc := s.openService(service.Client)
	s.engine, err = sqlengine.New(sqlengine.Config{Catalog: s.catalog, Service: svc, QueryMemory: memory / 2, Procedures: slices.Concat(procedures.Builtin(), svc.Procedures(), extra)})
	require.NoError(t, err)

	listening, err := s.engine.Listen(sqlengine.ServerConfig{Address: "127.0.0.1:0", RootPassword: password})
	require.NoError(t, err)
	s.addr = listening.Addr().String()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- listening.Serve(ctx) }()
	s.stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(t, <-done)
	})
	t.Cleanup(s.stop)
	return s
}

// openService stands for a process that shares the server's state.
func (s *server) openService(role service.Role) *service.Service {
	svc, err := service.Open(s.t.Context(), service.Config{Catalog: s.catalog, State: s.state, Role: role})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { require.NoError(s.t, svc.Close()) })
	return svc
}

// startCompactor runs one until the test ends.
func (s *server) startCompactor() {
	svc := s.openService(service.Compactor)
	done := make(chan error, 1)
	go func() { done <- svc.Run(s.t.Context()) }()
	s.t.Cleanup(func() { require.NoError(s.t, <-done) })
}

func (s *server) open(user, password, params string) *sql.DB {
	cfg, err := mysql.ParseDSN(user + ":" + password + "@tcp(" + s.addr + ")/db?time_zone=%27UTC%27&" + params)
	require.NoError(s.t, err)
	cfg.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(cfg)
	require.NoError(s.t, err)
	db := sql.OpenDB(connector)
	s.t.Cleanup(func() { require.NoError(s.t, db.Close()) })
	return db
}

func (s *server) parquetFiles() []string {
	var names []string
	require.NoError(s.t, filepath.WalkDir(s.warehouse, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".parquet") {
			names = append(names, path)
		}
		return err
	}))
	return names
}

// A client is one connection. The driver prepares a statement that has arguments.
type client struct {
	t    *testing.T
	conn *sql.Conn
}

func (s *server) connect(params ...string) *client {
	conn, err := s.open("root", s.password, strings.Join(params, "&")).Conn(s.t.Context())
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() }) // Some tests break the connection.
	return &client{s.t, conn}
}

func (c *client) exec(query string, args ...any) int {
	c.t.Helper()
	result, err := c.conn.ExecContext(c.t.Context(), query, args...)
	require.NoError(c.t, err, query)
	affected, err := result.RowsAffected()
	require.NoError(c.t, err)
	return int(affected)
}

// try returns each row as its values with "|" between them.
func (c *client) try(query string, args ...any) (lines []string, err error) {
	rows, err := c.conn.QueryContext(c.t.Context(), query, args...)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	columns, err := rows.Columns()
	for err == nil && rows.Next() {
		values := make([]any, len(columns))
		for i := range values {
			values[i] = new(sql.NullString)
		}
		err = rows.Scan(values...)
		texts := make([]string, len(values))
		for i, v := range values {
			texts[i] = "NULL"
			if v.(*sql.NullString).Valid {
				texts[i] = v.(*sql.NullString).String
			}
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	return lines, errors.Join(err, rows.Err())
}

func (c *client) rows(query string, args ...any) []string {
	c.t.Helper()
	lines, err := c.try(query, args...)
	require.NoError(c.t, err, query)
	return lines
}

func (c *client) text(query string, args ...any) string {
	c.t.Helper()
	return strings.Join(c.rows(query, args...), "\n")
}

func (c *client) expect(query string, want ...string) {
	c.t.Helper()
	require.Equal(c.t, want, c.rows(query), query)
}

func (c *client) fails(query string, code int, mentions ...string) {
	c.t.Helper()
	_, err := c.try(query)
	requireCode(c.t, err, code, mentions...)
}

func requireCode(t *testing.T, err error, code int, mentions ...string) {
	t.Helper()
	var coded *mysql.MySQLError
	require.ErrorAs(t, err, &coded)
	require.Equal(t, code, int(coded.Number), coded.Message)
	require.NotContains(t, coded.Message, ".go:")
	for _, mention := range mentions {
		require.Contains(t, coded.Message, mention)
	}
}

// background runs a statement while the test goes on.
func (c *client) background(query string) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := c.try(query)
		done <- err
	}()
	return done
}

// awaitLock returns once another session's statement has taken a named lock.
func (c *client) awaitLock(name string) {
	require.Eventually(c.t, func() bool {
		free, err := c.try("SELECT IS_FREE_LOCK(?)", name)
		return err == nil && free[0] == "0"
	}, time.Minute, time.Millisecond)
}

// A fakePlan runs a function.
type fakePlan func(context.Context) (procedures.Result, error)

func (fakePlan) Explain() procedures.Result {
	return procedures.Result{Rows: [][]any{{"planned"}}, Message: "would run"}
}

func (p fakePlan) Run(ctx context.Context) (procedures.Result, error) { return p(ctx) }

func fakeProcedure(name string, params []procedures.Param, run func(context.Context, procedures.Env, procedures.Args) (procedures.Result, error),
) *procedures.Procedure {
	return &procedures.Procedure{
		Name:    name,
		Params:  params,
		Columns: []procedures.Column{{Name: "result", Type: procedures.String}},
		Explain: []procedures.Column{{Name: "plan", Type: procedures.String}},
		Planner: func(_ context.Context, env procedures.Env, args procedures.Args) (procedures.Plan, error) {
			return fakePlan(func(ctx context.Context) (procedures.Result, error) { return run(ctx, env, args) }), nil
		},
	}
}
