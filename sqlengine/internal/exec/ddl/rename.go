package ddl

import (
	"context"

	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/storage"
)

func renameTables(env *exec.Env, n *grammar.RenameTables) error {
	from, err := resolveAll(env, n.From)
	if err != nil {
		return err
	}
	to, err := resolveAll(env, n.To)
	if err != nil {
		return err
	}
	if err := env.Catalog.RenameTables(env.Ctx, from, to); err != nil {
		return err
	}
	if env.Service != nil {
		movePolicies(env, from, to)
	}
	return nil
}

// movePolicies tells the service of tables that have been renamed.
func movePolicies(env *exec.Env, from, to []storage.Name) {
	// The tables have their new names already, so a KILL must not part them from their policies.
	ctx := context.WithoutCancel(env.Ctx)
	for i := range from {
		if err := env.Service.Renamed(ctx, from[i], to[i]); err != nil {
			env.Warn("%s was renamed, but its policies remain under the old name: %v", from[i], err)
			return
		}
		if from[i].Namespace != to[i].Namespace {
			env.Note("%s now inherits the policies and settings of the database %s", to[i], to[i].Namespace)
		}
	}
}

func resolveAll(env *exec.Env, names []grammar.TableName) ([]storage.Name, error) {
	var resolved []storage.Name
	for _, name := range names {
		full, err := env.Resolve(name)
		if err != nil {
			return nil, err
		}
		resolved = append(resolved, full)
	}
	return resolved, nil
}
