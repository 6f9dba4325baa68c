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

// tableLocksKey is the table property that says whether the table's writers take locks.
const tableLocksKey = "engine.hive.lock-enabled"

// lockIfUsed takes the lock of a table with these properties. It returns a nil lock if
// the table's writers use none.
func (r *registry) lockIfUsed(ctx context.Context, name catalog.Name, properties map[string]string) (*lock, error) {
	locks := r.locks
	if value, ok := properties[tableLocksKey]; ok {
		locks = strings.EqualFold(value, "true") // Java reads any other text as false, and we must agree.
	}
	if !locks {
		return nil, nil
	}
	return r.lock(ctx, name)
}

// lockAndRead takes the lock of an Iceberg table, if it uses one, and returns its entry as it then is.
func (r *registry) lockAndRead(ctx context.Context, name catalog.Name) (*hms.Table, *lock, error) {
	t, err := r.table(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	l, err := r.lockIfUsed(ctx, name, t.Parameters)
	if err != nil {
		return nil, nil, err
	}
	if l == nil {
		return t, nil, nil
	}

	// The entry may have changed while we waited for the lock.
	t, err = r.table(ctx, name)
	if err != nil {
		l.release(ctx)
		return nil, nil, err
	}
	return t, l, nil
}

// alter replaces the entry of a table, on the condition that it still points at expected.
//
// The condition is sent even under a lock, so that a request which arrives after the
// unlock overwrites nothing. Without a lock it is the only protection, and old servers
// ignore it, so the server must first show that it does not.
func (r *registry) alter(ctx context.Context, l *lock, name catalog.Name, expected string, t *hms.Table) error {
	if err := l.confirm(ctx); err != nil {
		return fault.Errorf(errUnsent, "%w", err)
	}

	var checkErr error
	err := r.pool.write(ctx, func(ctx context.Context, c *conn) error {
		if l == nil {
			checkErr = r.checkConditional(ctx, c, name, dirOf(t.Sd))
			if checkErr != nil {
				return checkErr
			}
		}
		return c.alter(ctx, name, expected, t)
	})
	if checkErr != nil {
		return fault.Errorf(errUnsent, "%w", checkErr)
	}
	return err
}

// alter sends the request that replaces an entry if it points at expected.
func (c *conn) alter(ctx context.Context, name catalog.Name, expected string, t *hms.Table) error {
	environment := &hms.EnvironmentContext{Properties: map[string]string{
		noStatsKey:                 "true",
		"expected_parameter_key":   hivetable.PointerKey,
		"expected_parameter_value": expected,
	}}
	return c.AlterTableWithEnvironmentContext(ctx, name.Namespace, name.Table, t, environment)
}

// checkConditional makes sure that a server honours the condition of an alteration. A
// metastore does not tell its version, so the only way is to try: it sends a false
// condition for a view of its own, which has no files and no other writer.
func (r *registry) checkConditional(ctx context.Context, c *conn, table catalog.Name, dir string) error {
	if _, known := r.conditional.Load(c.address); known {
		return nil
	}

	name := catalog.Name{Namespace: table.Namespace, Table: "sinter_probe_" + uuid.NewString()[:8]}
	view := r.newProbeView(name, dir)
	err := c.CreateTable(ctx, view)
	if err == nil {
		err = c.alter(ctx, name, "expected", view)
		if dropErr := c.drop(ctx, name); dropErr != nil {
			err = dropErr
		}
	}

	switch {
	case conditionFailed(err):
		r.conditional.Store(c.address, true)
		return nil
	case err == nil:
		return fault.Errorf(fault.ErrRefused,
			"%s is set to commit without locks, but the Hive Metastore at %s would let such commits "+
				"overwrite each other, so nothing was changed; "+
				"upgrade it to 2.3.10 or 4, or have all writers take locks (%s)",
			table, c.address, tableLocksKey)
	}
	return fmt.Errorf("cannot tell whether commits without locks are safe, "+
		"which takes the right to create, alter and drop the view %s: %s", name, message(err))
}

// newProbeView returns the view on which checkConditional tries a condition.
func (r *registry) newProbeView(name catalog.Name, besideDir string) *hms.Table {
	view := r.newTable(name)
	view.TableType = "VIRTUAL_VIEW"
	view.ViewOriginalText = "SELECT 1 AS n"
	view.ViewExpandedText = "SELECT 1 AS n"
	view.Parameters = map[string]string{hivetable.PointerKey: "actual"}
	view.Sd.Cols = []*hms.FieldSchema{{Name: "n", Type: "int"}}
	// No folder is made there. Our client cannot leave the location out, and a view
	// with an empty one could not be dropped.
	view.Sd.Location = strings.TrimRight(besideDir, "/") + "-" + name.Table
	return view
}

// Swap implements catalog.Registry.
func (r *registry) Swap(ctx context.Context, base, next catalog.State) error {
	// Until the alteration is sent, every failure is a rejection.
	l, err := r.lockIfUsed(ctx, base.Name, base.Metadata.Properties())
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
		err := fault.Errorf(fault.ErrUnsupported, "%s is encrypted, which is not supported", base.Name)
		return catalog.Rejected(err)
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
	if err == nil {
		return nil
	}
	if !refused(err) && !conditionFailed(err) {
		return failure // The alteration is in doubt, and may land yet.
	}

	// A refused alteration will not land later, but it may have landed already: see refused.
	ctx, cancel := withGrace(ctx)
	defer cancel()
	current, lookErr := r.Pointer(ctx, base.Name)
	switch {
	case lookErr != nil:
		// Only the texts are kept, so that the errors' kinds are not mistaken for the outcome.
		return fmt.Errorf("%s; and then: %s", failure.Error(), lookErr.Error())
	case current != base.Location:
		return hivetable.Settle(ctx, base, next, current)
	case conditionFailed(err):
		return catalog.ErrStale
	}
	return catalog.Rejected(failure)
}

// Rename implements catalog.Directory, for one table at a time.
func (r *registry) Rename(ctx context.Context, moves [][2]catalog.Name) error {
	from, to, err := hivetable.OneMove(moves)
	if err != nil {
		return err
	}
	if err := r.checkFree(ctx, to); err != nil {
		return err
	}

	// A rename writes the whole entry, so without the lock it could undo a commit.
	t, l, err := r.lockAndRead(ctx, from)
	if err != nil {
		return err
	}
	defer l.release(ctx)
	if isManaged(t) {
		return fault.Errorf(fault.ErrRefused,
			"the Hive Metastore manages the folder of %s and would move it, away from the paths in its metadata, "+
				"so it was not renamed; drop it without PURGE, and CALL register_table with the new name", from)
	}

	t.DbName = to.Namespace
	t.TableName = to.Table
	err = r.alter(ctx, l, from, pointer(t), t)
	if err == nil {
		return nil
	}

	now, _ := r.find(ctx, to)
	switch {
	case pointer(now) == pointer(t):
		return nil // It has landed in spite of the error.
	case conditionFailed(err):
		return fault.Errorf(fault.ErrConflict, "%s changed meanwhile, so it was not renamed; try again", from)
	case says(err, "already exists"):
		return hivetable.Exists(to)
	}
	return r.explainWrite(err, fmt.Sprintf("rename %s to %s", from, to))
}

// isManaged reports whether the metastore treats a table's folder as its own, and moves it with the table.
func isManaged(t *hms.Table) bool {
	external := strings.EqualFold(t.Parameters[externalKey], "true")
	translated := strings.EqualFold(t.Parameters["TRANSLATED_TO_EXTERNAL"], "true")
	return !external || translated
}
