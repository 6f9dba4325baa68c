package procedures

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/procedures/internal/predicate"
	"github.com/sinter/sinter/storage"
)

// Env is what a procedure knows of its caller. Only Catalog must be set.
type Env struct {
	Catalog *storage.Catalog
	// Database is the database of a table's name that has none.
	Database string
	// Now is the statement's start, in the session's time zone. The default is the present.
	Now time.Time
	// Observe is told of progress. It may be called from several goroutines.
	Observe func(Event)
	// ReadView calls each with some columns of every row of the caller's table or
	// view, whose name is in parts.
	ReadView func(name []string, columns []Column, each func(row []any) error) error
	// Policy finds a table's policy.
	Policy func(context.Context, storage.Name) (Policy, error)
	// OtherPins returns the snapshots that queries in other processes are reading.
	OtherPins func(context.Context) ([]storage.Pin, error)
	// Summaries remembers what is in manifests, from one call to the next. With nil, each call reads them.
	Summaries storage.Summaries
	// Job is written into the summary of each snapshot that is committed.
	Job string
	// Spark takes the rewrites above sinter.compaction.spark-above-bytes.
	Spark Spark
	// Local keeps the statement's job in this process, away from compactors.
	Local bool
	// Forget removes the policies of a table that has left the catalog.
	Forget func(context.Context, storage.Name) error

	// dialect is that of the predicates. Request.Plan sets it.
	dialect sqltext.Dialect
}

// JobProperty is the key in a snapshot's summary that holds Env.Job.
const JobProperty = "sinter.job"

func (e Env) now() time.Time {
	if e.Now.IsZero() {
		return time.Now()
	}
	return e.Now
}

// table loads the table that a "table" argument names.
func (e Env) table(ctx context.Context, args Args) (*storage.Table, error) {
	name, err := e.TableName(arg[string](args, tableParam.Name))
	if err != nil {
		return nil, err
	}
	return e.load(ctx, name)
}

// load loads a table whose commits will carry the job.
func (e Env) load(ctx context.Context, name storage.Name) (*storage.Table, error) {
	t, err := e.Catalog.Table(ctx, name)
	if err != nil || e.Job == "" {
		return t, err
	}
	return t.WithSummary(map[string]string{JobProperty: e.Job}), nil
}

// TableName resolves the text of a table's name, which is [[catalog.]db.]table.
func (e Env) TableName(text string) (storage.Name, error) {
	parts, err := predicate.TableName(text)
	if err != nil {
		return storage.Name{}, err
	}
	return e.resolve(parts)
}

// resolve is TableName for a name that has been split into its parts.
func (e Env) resolve(parts []string) (storage.Name, error) {
	last := len(parts) - 1
	namespace := parts[:last]
	if len(namespace) > 1 && strings.EqualFold(namespace[0], e.Catalog.Name()) {
		namespace = namespace[1:]
	}
	name := storage.Name{
		Namespace: cmp.Or(strings.Join(namespace, "."), e.Database),
		Table:     parts[last],
	}
	if name.Namespace == "" {
		return name, fault.Errorf(fault.ErrNoNamespace,
			"no database is selected for table %q; write it as db.table, or USE one", name.Table)
	}
	return name, nil
}

// branch loads the table on the branch that a "branch" argument names, or that
// the table's name ends in, as in db.t.branch_audit.
func (e Env) branch(ctx context.Context, args Args) (*storage.Table, error) {
	branch, given := args["branch"].(string)
	t, err := e.table(ctx, args)
	if err == nil {
		if !given {
			return t, nil
		}
		return t.OnBranch(branch)
	}
	if !isMissing(err) {
		return nil, err
	}

	// No table has the whole name, so its last part may be a branch. The name has been parsed once already.
	parts, _ := predicate.TableName(arg[string](args, tableParam.Name))
	tableParts, suffix, ok := cutBranch(parts)
	if !ok {
		return nil, err
	}
	if given && branch != suffix {
		return nil, fault.Errorf(fault.ErrInvalid,
			"the table's name has the branch %q, but branch is %q; give only one", suffix, branch)
	}
	name, err := e.resolve(tableParts)
	if err != nil {
		return nil, err
	}
	t, err = e.load(ctx, name)
	if err != nil {
		return nil, err
	}
	return t.OnBranch(suffix)
}

// cutBranch splits the parts of a name such as db.t.branch_audit into those of the table, and the branch.
func cutBranch(parts []string) (tableParts []string, branch string, ok bool) {
	if len(parts) < 2 {
		return nil, "", false
	}
	last := len(parts) - 1
	branch, ok = strings.CutPrefix(parts[last], "branch_")
	return parts[:last], branch, ok
}

// isMissing reports whether an error says that a table, or its database, does not exist.
func isMissing(err error) bool {
	return errors.Is(err, fault.ErrNoNamespace) || errors.Is(err, fault.ErrNoTable)
}
