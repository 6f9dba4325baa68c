package service

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service/internal/queue"
	"github.com/sinter/sinter/storage"
)

const (
	minorCount = "sinter.compaction.minor.delta-count"
	majorRatio = "sinter.compaction.major.delta-ratio"
	fullCount  = "sinter.compaction.full.file-count"
	smallBytes = "sinter.compaction.full.small-file-bytes"
	windowKey  = "sinter.maintenance.window"

	day = 24 * time.Hour
)

// A scene is a service on a virtual clock, whose checks and jobs run when the test says.
type scene struct {
	*testkit.World
	t     *testing.T
	s     *Service
	state string
	clock atomic.Int64
	rows  int64 // ids that fill has used
}

// newScene starts the clock at the next midnight in UTC but one, so that all that
// the test commits is between one and two days old.
func newScene(t *testing.T) *scene { return sceneOn(t, t.TempDir()) }

func sceneOn(t *testing.T, state string) *scene {
	c := &scene{World: testkit.New(t), t: t, state: state}
	c.set(time.Now().Truncate(day).Add(2 * day))
	c.restart()
	return c
}

// restart puts another process, with nothing cached, in the service's place.
func (c *scene) restart() {
	s, err := Open(c.t.Context(), Config{Catalog: c.Open(), State: c.state, Role: Server, Now: c.now})
	require.NoError(c.t, err)
	c.t.Cleanup(func() { require.NoError(c.t, s.Close()) })
	c.s = s
}

func (c *scene) now() time.Time          { return time.Unix(0, c.clock.Load()).UTC() }
func (c *scene) set(now time.Time)       { c.clock.Store(now.UnixNano()) }
func (c *scene) advance(d time.Duration) { c.clock.Add(int64(d)) }

// fill commits files of one row each.
func (c *scene) fill(table *testkit.Table, files int) *testkit.Table {
	for range files {
		c.rows++
		table.Insert("a", c.rows)
	}
	return table
}

// plan plans one of the service's procedures, with arguments as names and values.
func (c *scene) plan(name, first string, pairs ...any) (procedures.Plan, error) {
	p, err := c.s.Procedures().Lookup(name)
	require.NoError(c.t, err)
	args := procedures.Args{p.Params[0].Name: first}
	for pair := range slices.Chunk(pairs, 2) {
		if n, ok := pair[1].(int); ok {
			pair[1] = int32(n)
		}
		args[pair[0].(string)] = pair[1]
	}
	return procedures.Request{Procedure: p, Args: args}.Plan(procedures.AsRoot(c.t.Context()), c.s.Env(procedures.Env{Database: "db"}))
}

func (c *scene) call(name, first string, pairs ...any) procedures.Result {
	c.t.Helper()
	plan, err := c.plan(name, first, pairs...)
	require.NoError(c.t, err)
	result, err := plan.Run(procedures.AsRoot(c.t.Context()))
	require.NoError(c.t, err)
	return result
}

func (c *scene) setGlobal(name, value string) []string {
	c.t.Helper()
	warnings, err := c.s.SetGlobal(c.t.Context(), name, &value)
	require.NoError(c.t, err)
	return warnings
}

func (c *scene) setDatabase(name, value string) []string {
	c.t.Helper()
	warnings, err := c.s.SetDatabaseProperties(c.t.Context(), "db", map[string]string{name: value}, nil)
	require.NoError(c.t, err)
	return warnings
}

func (c *scene) policyOf(table *testkit.Table) procedures.Policy {
	c.t.Helper()
	p, err := c.s.policy(c.t.Context(), table.Name)
	require.NoError(c.t, err)
	return p
}

// jobs returns the jobs and checks that keep picks, oldest first.
func (c *scene) jobs(keep func(queue.Job) bool) (jobs []queue.Job) {
	for j, err := range c.s.queue.History(c.t.Context(), nil) {
		require.NoError(c.t, err)
		if keep(j) {
			jobs = append(jobs, j)
		}
	}
	slices.Reverse(jobs)
	return jobs
}

func (c *scene) waiting() []queue.Job {
	return c.jobs(func(j queue.Job) bool { return j.Ended.IsZero() })
}

// check runs a check, and requires that exactly these jobs then wait, each as "table kind".
func (c *scene) check(want ...string) {
	c.t.Helper()
	require.NoError(c.t, c.s.checkTables(procedures.AsRoot(testkit.Quick())))
	var got []string
	for _, j := range c.waiting() {
		got = append(got, j.Table.Table+" "+string(j.Kind))
	}
	require.Equal(c.t, want, got, c.lastCheck())
}

func (c *scene) lastCheck() string {
	checks := c.jobs(func(j queue.Job) bool { return j.Kind == procedures.KindCheck })
	if len(checks) == 0 {
		return ""
	}
	return checks[len(checks)-1].Result.Message
}

// run runs a waiting job as a worker would, without the queue's polling.
func (c *scene) run(ctx context.Context, j queue.Job) (procedures.Result, error) {
	result, err := c.s.runAutomatic(procedures.AsRoot(ctx), c.s.Env(procedures.Env{}), j)
	_, endErr := c.s.db.Change(c.t.Context(), `UPDATE sinter_jobs SET state = 'succeeded', ended_at = $1 WHERE id = $2`, c.now().UnixMilli(), j.ID)
	require.NoError(c.t, endErr)
	return result, err
}

// try runs the waiting jobs until one fails, and returns what the last one did.
func (c *scene) try(ctx context.Context) (result procedures.Result, err error) {
	for _, j := range c.waiting() {
		if result, err = c.run(ctx, j); err != nil {
			break
		}
	}
	return result, err
}

func (c *scene) work() procedures.Result {
	c.t.Helper()
	result, err := c.try(testkit.Quick())
	require.NoError(c.t, err)
	return result
}

// view returns a view's rows, each by column name.
func (c *scene) view(ctx context.Context, name string) (rows []map[string]any) {
	views := c.s.Views()
	v := views[slices.IndexFunc(views, func(v View) bool { return v.Name == name })]
	goTypes := map[procedures.Type]any{procedures.String: "", procedures.Long: int64(0), procedures.Timestamp: time.Time{}}
	for values, err := range v.Rows(procedures.AsRoot(ctx)) {
		require.NoError(c.t, err)
		require.Len(c.t, values, len(v.Columns))
		row := map[string]any{}
		for i, column := range v.Columns {
			row[column.Name] = values[i]
			if values[i] != nil || !column.Nullable {
				require.IsType(c.t, goTypes[column.Type], values[i], column.Name)
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// setting returns a row of sinter.policies as "value, source, status".
func (c *scene) setting(table *testkit.Table, name string) string {
	for _, row := range c.view(c.t.Context(), "policies") {
		if row["table_name"] == table.Name.String() && row["setting"] == name {
			return strings.ReplaceAll(fmt.Sprintf("%v, %v, %v", row["value"], row["source"], row["status"]), "<nil>", "NULL")
		}
	}
	return ""
}

// replace drops a table and creates another of its name, as another engine would.
func (c *scene) replace(table *testkit.Table) {
	require.NoError(c.t, c.Rival.DropTable(c.t.Context(), table.Name))
	c.Create(table.Name.Table, 2)
}

// elsewhere creates a database with an empty table in it.
func (c *scene) elsewhere(database, table string) *testkit.Table {
	name := storage.Name{Namespace: database, Table: table}
	require.NoError(c.t, c.Rival.CreateNamespace(c.t.Context(), database))
	require.NoError(c.t, c.Rival.CreateTable(testkit.Quick(), name, storage.Definition{Schema: iceberg.NewSchema(0,
		iceberg.NestedField{ID: testkit.IDField, Name: "id", Type: iceberg.PrimitiveTypes.Int64})}))
	return &testkit.Table{World: c.World, Name: name}
}

// counting returns a context that counts the calls to the catalog for a table, and to files.
func counting() (_ context.Context, calls *atomic.Int64) {
	calls = new(atomic.Int64)
	return intercept.With(context.Background(), func(_ intercept.Op, _ string, do func() error) error {
		calls.Add(1)
		return do()
	}), calls
}
