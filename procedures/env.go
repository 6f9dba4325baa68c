package procedures

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures/internal/predicate"
	"github.com/sinter/sinter/storage"
)

// Env is what a statement knows of its caller.
type Env struct {
	Catalog  *storage.Catalog
	Database string      // resolves bare table names; may be empty
	Now      time.Time   // the statement's start, in the session's time zone; default now
	Observe  func(Event) // may be nil; may be called from several goroutines
	// ReadView calls each with some columns of every row of the caller's table or
	// view, whose name is in parts. It may be nil.
	ReadView func(name []string, columns []Column, each func(row []any) error) error
	// Policy finds a table's policy. It may be nil.
	Policy func(context.Context, storage.Name) (Policy, error)
	// OtherPins returns the snapshots that queries in other processes are reading. It may be nil.
	OtherPins func(context.Context) ([]storage.Pin, error)
	// Job, if set, is written into the summary of each snapshot that is committed.
	Job string
	// Spark, if set, takes the rewrites above sinter.compaction.spark-above-bytes.
	Spark Spark
	// Local keeps the statement's job away from compactors.
	Local bool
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

func (e Env) resolve(parts []string) (storage.Name, error) {
	namespace := parts[:len(parts)-1]
	if len(namespace) > 1 && strings.EqualFold(namespace[0], e.Catalog.Name()) {
		namespace = namespace[1:]
	}
	name := storage.Name{Namespace: cmp.Or(strings.Join(namespace, "."), e.Database), Table: parts[len(parts)-1]}
	if name.Namespace == "" {
		return name, fault.Errorf(fault.ErrNoNamespace, "no database is selected for table %q; write it as db.table, or USE one", name.Table)
	}
	return name, nil
}

// branch loads the table on the branch that a "branch" argument names, or that
// the table's name ends in, as in db.t.branch_audit.
func (e Env) branch(ctx context.Context, args Args) (*storage.Table, error) {
	branch, given := args["branch"].(string)
	t, err := e.table(ctx, args)
	if errors.Is(err, fault.ErrNoNamespace) || errors.Is(err, fault.ErrNoTable) {
		parts, _ := predicate.TableName(arg[string](args, tableParam.Name))
		last := len(parts) - 1
		if suffix, ok := strings.CutPrefix(parts[last], "branch_"); ok && last > 0 {
			if given && branch != suffix {
				return nil, fault.Errorf(fault.ErrInvalid, "the table's name has the branch %q, but branch is %q; give only one", suffix, branch)
			}
			var name storage.Name
			if name, err = e.resolve(parts[:last]); err == nil {
				t, err = e.load(ctx, name)
			}
			branch = suffix
			given = true
		}
	}
	if err != nil || !given {
		return t, err
	}
	return t.OnBranch(branch)
}
