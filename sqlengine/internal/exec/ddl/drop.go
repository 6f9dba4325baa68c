package ddl

import (
	"errors"
	"fmt"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/storage"
)

// dropTables first checks that all the tables exist, as MySQL does, and then drops them one by one.
func dropTables(env *exec.Env, n *grammar.DropTable) error {
	names, err := resolveAll(env, n.Tables)
	if err != nil {
		return err
	}
	for _, name := range names {
		// Other errors do not count here, since a table that does not load can still be dropped.
		_, err := env.Catalog.Table(env.Ctx, name)
		if exec.IsAbsent(err) && !n.IfExists {
			return err
		}
	}

	for i, name := range names {
		err := dropTable(env, name, n.Purge)
		err = env.Tolerate(n.IfExists, err, fault.ErrNoTable, fault.ErrNoNamespace)
		if err == nil {
			continue
		}
		if i > 0 {
			return fmt.Errorf("the tables before %s were dropped, but: %w", name, err)
		}
		return err
	}
	return nil
}

// dropTable removes a table from the catalog. With purge, it deletes the table's files too.
func dropTable(env *exec.Env, name storage.Name, purge bool) error {
	var err error
	if purge {
		err = purgeTable(env, name)
	} else {
		err = env.Catalog.DropTable(env.Ctx, name)
	}
	if err != nil {
		return dropError(env, name, purge, err)
	}

	if dir := env.Catalog.DroppedDir(); dir != "" && !purge {
		env.Note("the folder of %s was moved into %s, and no file was deleted; "+
			"delete it there to free the space, or move it back to undo this", name, dir)
	}
	forgetPolicies(env, name)
	return nil
}

// dropError returns the error of a failed drop as the user may see it. The drop may have been
// refused because of another table, which the user has no right to know of.
func dropError(env *exec.Env, name storage.Name, purge bool, err error) error {
	concealed := env.User.Conceal(err)
	if errors.Is(concealed, err) {
		return err
	}
	env.Log.Warn("drop refused", "table", name.String(), "error", err)

	advice := ""
	if purge {
		advice = "; DROP TABLE without PURGE leaves all files"
	}
	return fmt.Errorf("%s is still there, and nothing was dropped: %w%s", name, concealed, advice)
}

func purgeTable(env *exec.Env, name storage.Name) error {
	table, err := env.Catalog.Table(env.Ctx, name)
	if err != nil {
		return err
	}
	files, err := table.Purge(env.Ctx)
	switch {
	case files.FirstLeft != "":
		env.Warn("%s was dropped, but %d of its files could not be deleted, such as %s: %v",
			name, files.Left, files.FirstLeft, files.Err)
	case files.Left > 0:
		env.Warn("%s was dropped, but %d of its files could not be deleted: %v", name, files.Left, files.Err)
	}
	return err
}

// forgetPolicies clears the service's settings for a table or database that was dropped, so that a
// new one of the same name does not inherit them.
func forgetPolicies(env *exec.Env, name storage.Name) {
	if env.Service == nil {
		return
	}
	if err := env.Service.Forget(env.Ctx, name); err != nil {
		env.Warn("it was dropped, but its policies remain: %v", err)
	}
}

func truncate(env *exec.Env, n *grammar.Truncate) error {
	table, err := env.Table(n.Table)
	if err != nil {
		return err
	}
	return table.Truncate(env.Ctx)
}
