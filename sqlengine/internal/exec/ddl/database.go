package ddl

import (
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/storage"
)

func createDatabase(env *exec.Env, n *grammar.CreateDatabase) error {
	if strings.EqualFold(n.Name, sql.InformationSchemaDatabaseName) {
		return fault.Errorf(fault.ErrNamespaceExists, "database %s already exists", n.Name)
	}
	if err := env.CheckDatabase(n.Name); err != nil {
		return err
	}
	if err := env.Catalog.CreateNamespace(env.Ctx, n.Name); err != nil {
		return err
	}
	if err := setFirstProperties(env, n); err != nil {
		// A statement that fails must leave no database behind, even if it was killed.
		dropErr := env.Catalog.DropNamespace(context.WithoutCancel(env.Ctx), n.Name)
		return errors.Join(err, dropErr)
	}
	env.WarnAll(n.Warnings)
	return nil
}

func setFirstProperties(env *exec.Env, n *grammar.CreateDatabase) error {
	switch {
	case n.Properties == nil:
		return nil
	case env.Service == nil:
		return env.Catalog.SetNamespaceProperties(env.Ctx, n.Name, n.Properties, nil)
	default:
		return alterDatabase(env, &grammar.AlterDatabase{Name: n.Name, Set: n.Properties})
	}
}

func alterDatabase(env *exec.Env, n *grammar.AlterDatabase) error {
	if err := env.NeedService("ALTER DATABASE"); err != nil {
		return err
	}
	current, err := env.DatabaseProperties(n.Name)
	if err != nil {
		return err
	}
	if !n.IfExists {
		warnOfMissing(env, "database "+n.Name, current, n.Unset)
	}

	warnings, err := env.Service.SetDatabaseProperties(env.Ctx, n.Name, maps.Clone(n.Set), allSpellings(n.Unset))
	if err != nil {
		return err
	}
	env.WarnAll(warnings)
	warnOfUnread(env, n.Set)
	return nil
}

func dropDatabase(env *exec.Env, n *grammar.DropDatabase) error {
	if err := env.CheckDatabase(n.Name); err != nil {
		return err
	}
	names, err := env.Catalog.Tables(env.Ctx, n.Name)
	if err != nil {
		return err
	}
	if len(names) > 0 && !n.Cascade {
		return fault.Errorf(fault.ErrNotEmpty,
			"database %s is not empty; drop its tables first, or add CASCADE", n.Name)
	}

	for _, table := range names {
		if err := dropTable(env, storage.Name{Namespace: n.Name, Table: table}, false); err != nil {
			return err
		}
	}
	if err := env.Catalog.DropNamespace(env.Ctx, n.Name); err != nil {
		return err
	}

	forgetPolicies(env, storage.Name{Namespace: n.Name})
	if env.State.GetCurrentDatabase() == n.Name {
		env.State.SetCurrentDatabase("")
	}
	return nil
}
