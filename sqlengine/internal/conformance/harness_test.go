package conformance

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dolthub/go-mysql-server/enginetest"
	"github.com/dolthub/go-mysql-server/enginetest/scriptgen/setup"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	"github.com/dolthub/vitess/go/vt/sqlparser"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/sqlengine/internal/session"
)

// A harness runs each suite's setup once. Files never change, so putting the
// catalog's rows back restores every table.
type harness struct {
	world    *testkit.World
	excluded []*exclusion
	scripts  []string
	saved    bool
	views    []string
}

var (
	_ enginetest.SkippingHarness         = (*harness)(nil)
	_ enginetest.KeylessTableHarness     = (*harness)(nil)
	_ enginetest.ResultEvaluationHarness = (*harness)(nil)
)

func newHarness(t *testing.T, excluded []*exclusion) *harness {
	return &harness{world: testkit.New(t), excluded: excluded}
}

func (*harness) SupportsKeylessTables() bool { return true }
func (*harness) NewContext() *sql.Context    { return sql.NewEmptyContext() }

func (h *harness) Setup(groups ...[]setup.SetupScript) {
	h.scripts = slices.Concat(slices.Concat(groups...)...)
	h.saved = false
	h.views = nil
}

func (h *harness) NewEngine(t *testing.T) (enginetest.QueryEngine, error) {
	sessions, err := session.NewEngine(h.world.Catalog, nil, nil, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	sessions.Memory.Limit = 1 << 30
	e := &engine{sessions: sessions, session: sessions.NewSession(session.Client{Address: "localhost"})}
	e.session.Login(accounts.Root())
	if !h.saved {
		h.forEachCatalogTable(t, `DELETE FROM %[1]s`)
		h.setUp(t, e)
		h.forEachCatalogTable(t, `DROP TABLE IF EXISTS saved_%[1]s; CREATE TABLE saved_%[1]s AS SELECT * FROM %[1]s`)
		h.saved = true
	}
	h.forEachCatalogTable(t, `DELETE FROM %[1]s; INSERT INTO %[1]s SELECT * FROM saved_%[1]s`)
	for _, statement := range append([]string{"USE mydb", "SET time_zone = '+00:00'"}, h.views...) {
		_, _, _, err := e.Query(nil, statement)
		require.NoError(t, err, statement)
	}
	return e, nil
}

func (h *harness) forEachCatalogTable(t *testing.T, format string) {
	for _, table := range []string{"iceberg_tables", "iceberg_namespace_properties"} {
		_, err := h.world.DB.Exec(fmt.Sprintf(format, table))
		require.NoError(t, err)
	}
}

var createView = regexp.MustCompile(`(?i)^\s*create view`)

// setUp leaves out what the exclusions name, and makes views temporary ones.
func (h *harness) setUp(t *testing.T, e *engine) {
	for _, statement := range h.scripts {
		switch {
		case h.SkipQueryTest(statement):
		case createView.MatchString(statement):
			h.views = append(h.views, createView.ReplaceAllString(statement, "CREATE TEMPORARY VIEW"))
		default:
			if _, _, _, err := e.Query(nil, statement); err != nil {
				t.Errorf("SETUP %s => %v", normalize(statement), err)
			}
		}
	}
}

// An engine is a session that answers as a server's client would see it.
type engine struct {
	sessions *session.Engine
	session  *session.Session
}

func (*engine) IsServerBacked() bool                     { return true }
func (e *engine) EngineAnalyzer() *analyzer.Analyzer     { return e.sessions.Analyzer() }
func (*engine) EngineEventScheduler() sql.EventScheduler { return nil }

func (e *engine) Close() error {
	e.session.Close()
	return nil
}

func (*engine) AnalyzeQuery(*sql.Context, string) (sql.Node, error) {
	return nil, errors.ErrUnsupported
}

func (e *engine) PrepareQuery(_ *sql.Context, query string) (sql.Node, error) {
	_, err := e.session.ParseOne(query)
	return nil, err
}

func (e *engine) Query(ctx *sql.Context, query string) (sql.Schema, sql.RowIter, *sql.QueryFlags, error) {
	return e.QueryWithBindings(ctx, query, nil, nil, nil)
}

func (e *engine) QueryWithBindings(ctx *sql.Context, query string, _ sqlparser.Statement, bindings map[string]sqlparser.Expr, _ *sql.QueryFlags,
) (sql.Schema, sql.RowIter, *sql.QueryFlags, error) {
	for name, v := range bindings {
		query = strings.ReplaceAll(query, ":"+name, sqlparser.String(v))
	}
	stmt, err := e.session.ParseOne(query)
	if err != nil {
		return nil, nil, nil, err
	}
	var out result
	answer, err := e.session.Execute(testkit.Quick(), stmt, nil, &out)
	if ctx != nil {
		ctx.ClearWarnings()
		for _, w := range e.session.Warnings() {
			ctx.Session.Warn(w)
		}
	}
	if out.schema == nil {
		out.rows = []sql.Row{{answer}}
	}
	return out.schema, sql.RowsToRowIter(out.rows...), nil, err
}
