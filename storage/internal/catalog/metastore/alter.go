package metastore

import (
	"context"
	"errors"
	"fmt"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/catalog/hivetable"
)

const tableLocksKey = "engine.hive.lock-enabled"

// guard takes the lock of a table with these properties, or none if its writers use none.
func (r *registry) guard(ctx context.Context, name catalog.Name, properties map[string]string) (*lock, error) {
	locks := r.locks
	if value, ok := properties[tableLocksKey]; ok {
		locks = strings.EqualFold(value, "true") // Java takes any other text for false, and we must agree.
	}
	if !locks {
		return nil, nil
	}
	return r.lock(ctx, name)
}

// alter replaces a table that points at expected. That is asked of the server even
// under a lock, so that a request which arrives after the unlock overwrites nothing.
// Without a lock, the server must first show that it heeds the condition.
func (r *registry) alter(ctx context.Context, l *lock, name catalog.Name, expected string, t *hms.Table) error {
	if err := l.confirm(ctx); err != nil {
		return fault.Errorf(errUnsent, "%w", err)
	}
	var unfit error
	err := r.pool.write(ctx, func(ctx context.Context, c *conn) error {
		if l == nil {
			unfit = r.checkConditional(ctx, c, name, dirOf(t.Sd))
			if unfit != nil {
				return unfit
			}
		}
		return c.alter(ctx, name, expected, t)
	})
	if unfit != nil {
		return fault.Errorf(errUnsent, "%w", unfit)
	}
	return err
}

func (c *conn) alter(ctx context.Context, name catalog.Name, expected string, t *hms.Table) error {
	return c.AlterTableWithEnvironmentContext(ctx, name.Namespace, name.Table, t, &hms.EnvironmentContext{Properties: map[string]string{
		noStatsKey: "true", "expected_parameter_key": hivetable.PointerKey, "expected_parameter_value": expected,
	}})
}

// checkConditional finds out by trying, since a metastore does not tell its version.
// It tries on a view of its own, which has no files and no other writer.
func (r *registry) checkConditional(ctx context.Context, c *conn, table catalog.Name, dir string) error {
	if _, known := r.conditional.Load(c.address); known {
		return nil
	}
	name := catalog.Name{Namespace: table.Namespace, Table: "sinter_probe_" + uuid.NewString()[:8]}
	view := r.newTable(name)
	view.TableType = "VIRTUAL_VIEW"
	view.ViewOriginalText = "SELECT 1 AS n"
	view.ViewExpandedText = "SELECT 1 AS n"
	view.Sd.Cols, view.Parameters = []*hms.FieldSchema{{Name: "n", Type: "int"}}, map[string]string{hivetable.PointerKey: "actual"}
	// No folder is made. Our client cannot leave the location out, and with an empty one the view could not be dropped.
	view.Sd.Location = strings.TrimRight(dir, "/") + "-" + name.Table
	err := c.CreateTable(ctx, view)
	if err == nil {
		err = c.alter(ctx, name, "expected", view)
		if dropErr := c.drop(ctx, name); dropErr != nil {
			err = dropErr
		}
	}
	switch {
	case modified(err):
		r.conditional.Store(c.address, true)
		return nil
	case err == nil:
		return fault.Errorf(fault.ErrRefused, "%s is set to commit without locks, but the Hive Metastore at %s would let such commits overwrite each other, so nothing was changed; "+
			"upgrade it to 2.3.10 or 4, or have all writers take locks (%s)", table, c.address, tableLocksKey)
	}
	return fmt.Errorf("cannot tell whether commits without locks are safe, which takes the right to create, alter and drop the view %s: %s", name, message(err))
}

func (r *registry) Swap(ctx context.Context, base, next catalog.State) error {
	l, err := r.guard(ctx, base.Name, base.Metadata.Properties())
	if err != nil {
		return catalog.Rejected(err)
	}
	defer l.release(ctx)
	t, err := r.find(ctx, base.Name)
	switch {
	case err != nil:
		return catalog.Rejected(err)
	case pointer(t) != base.Location:
		return catalog.ErrStale
	case t.Parameters[catalog.EncryptionKeyID] != "":
		return catalog.Rejected(fault.Errorf(fault.ErrUnsupported, "%s is encrypted, which is not supported", base.Name))
	}
	r.describe(t, base.Metadata, next)
	err = r.alter(ctx, l, base.Name, base.Location, t)
	failure := r.explain(err, "alter table "+base.Name.String())
	if errors.Is(err, errUnsent) {
		return catalog.Rejected(failure)
	}
	if lost := l.confirm(ctx); lost != nil {
		// Even if the commit shows now, a writer who got the lock may be about to overwrite it.
		return catalog.Unknown(base, lost)
	}
	if !refused(err) && !modified(err) {
		return failure
	}
	ctx, cancel := linger(ctx)
	defer cancel()
	switch current, lookErr := r.Pointer(ctx, base.Name); {
	case lookErr != nil:
		return fmt.Errorf("%s; and then: %s", failure.Error(), lookErr.Error()) // Their kinds must not pass for the outcome.
	case current != base.Location:
		return hivetable.Settle(ctx, base, next, current)
	case modified(err):
		return catalog.ErrStale
	}
	return catalog.Rejected(failure)
}

func (r *registry) Rename(ctx context.Context, moves [][2]catalog.Name) error {
	from, to, err := hivetable.OneMove(moves)
	if err != nil {
		return err
	}
	if err := r.checkFree(ctx, to); err != nil {
		return err
	}
	// A rename writes the whole entry, so it could undo a commit as any other could.
	t, l, err := r.seize(ctx, from)
	if err != nil {
		return err
	}
	defer l.release(ctx)
	if !strings.EqualFold(t.Parameters[externalKey], "true") || strings.EqualFold(t.Parameters["TRANSLATED_TO_EXTERNAL"], "true") {
		return fault.Errorf(fault.ErrRefused, "the Hive Metastore manages the folder of %s and would move it, away from the paths in its metadata, so it was not renamed; "+
			"drop it without PURGE, and CALL register_table with the new name", from)
	}
	t.DbName = to.Namespace
	t.TableName = to.Table
	if err = r.alter(ctx, l, from, pointer(t), t); err == nil {
		return nil
	}
	switch now, _ := r.find(ctx, to); {
	case pointer(now) == pointer(t):
		return nil
	case modified(err):
		return fault.Errorf(fault.ErrConflict, "%s changed meanwhile, so it was not renamed; try again", from)
	case says(err, "already exists"):
		return hivetable.Exists(to)
	}
	return r.outcome(err, fmt.Sprintf("rename %s to %s", from, to))
}

// seize returns an Iceberg table as it is under its lock.
func (r *registry) seize(ctx context.Context, name catalog.Name) (*hms.Table, *lock, error) {
	t, err := r.table(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	l, err := r.guard(ctx, name, t.Parameters)
	if l == nil {
		return t, nil, err
	}
	if t, err = r.table(ctx, name); err != nil {
		l.release(ctx)
		return nil, nil, err
	}
	return t, l, nil
}
