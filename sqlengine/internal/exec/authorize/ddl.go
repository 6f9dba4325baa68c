package authorize

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
)

// definition has the rules for the statements that create, alter and drop databases and tables.
func definition(env *exec.Env, node grammar.Node) error {
	user := env.User
	switch n := node.(type) {
	case *grammar.CreateDatabase:
		return databaseProperties(user, accounts.Create, n.Name, keysOf(n.Properties))
	case *grammar.DropDatabase:
		return user.Check(accounts.Drop, accounts.Object{Namespace: n.Name})
	case *grammar.AlterDatabase:
		keys := append(keysOf(n.Set), n.Unset...)
		return databaseProperties(user, accounts.Alter|forRetention(keys), n.Name, keys)
	case *grammar.CreateTable:
		return createTable(env, n)
	case *grammar.DropTable:
		if n.Purge {
			return need(env, accounts.Drop|accounts.Delete, n.Tables...)
		}
		return need(env, accounts.Drop, n.Tables...)
	case *grammar.Truncate:
		return need(env, accounts.Drop, n.Table)
	case *grammar.RenameTables:
		return renameTables(env, n)
	case *grammar.AlterTable:
		return need(env, accounts.Alter, n.Table)
	case *grammar.Compact:
		return need(env, accounts.Alter, n.Table)
	case *grammar.WriteOrder:
		return need(env, accounts.Alter, n.Table)
	case *grammar.SetProperties:
		return tableProperties(env, n.Table, keysOf(n.Properties))
	case *grammar.UnsetProperties:
		return tableProperties(env, n.Table, n.Keys)
	case *grammar.Ref:
		return changeRef(env, n)
	default:
		return user.CheckAdmin("this statement")
	}
}

func databaseProperties(user *accounts.Account, needs accounts.Privileges, database string, keys []string) error {
	if err := user.Check(needs, accounts.Object{Namespace: database}); err != nil {
		return err
	}
	return checkPaths(user, keys)
}

func tableProperties(env *exec.Env, table grammar.TableName, keys []string) error {
	if err := need(env, accounts.Alter|forRetention(keys), table); err != nil {
		return err
	}
	return checkPaths(env.User, keys)
}

func createTable(env *exec.Env, n *grammar.CreateTable) error {
	keys := keysOf(n.Properties)
	needs := accounts.Create
	if n.Query != "" {
		needs |= accounts.Insert
	}
	if n.Replace {
		// The table keeps its history, to which the new properties then apply.
		needs |= accounts.Drop | forRetention(keys)
	}
	if err := need(env, needs, n.Table); err != nil {
		return err
	}

	if n.Location != "" {
		keys = append(keys, "LOCATION")
	}
	if err := checkPaths(env.User, keys); err != nil {
		return err
	}
	if n.Like != nil {
		return need(env, accounts.Select, *n.Like)
	}
	return nil
}

// Replacement checks REPLACE TABLE again, once all the new properties are known. LIKE may have
// brought some along that say how long the table's history is kept.
func Replacement(env *exec.Env, table grammar.TableName, properties map[string]string) error {
	return need(env, accounts.Drop|forRetention(keysOf(properties)), table)
}

// renameTables asks for SELECT too. Grants stay with the names, so a new name could otherwise let
// the user read the table.
func renameTables(env *exec.Env, n *grammar.RenameTables) error {
	if err := need(env, accounts.Select|accounts.Alter|accounts.Drop, n.From...); err != nil {
		return err
	}
	return need(env, accounts.Create|accounts.Insert, n.To...)
}

// changeRef asks for DELETE too if the change of a branch or tag can let snapshots expire.
func changeRef(env *exec.Env, n *grammar.Ref) error {
	setsRetention := n.MaxRefAgeMs != 0 || n.MaxSnapshotAgeMs != 0 || n.MinSnapshotsToKeep != 0
	if n.Replace || n.Drop || setsRetention {
		return need(env, accounts.Alter|accounts.Delete, n.Table)
	}
	return need(env, accounts.Alter, n.Table)
}

var (
	// pathProperty matches the properties that say where files go, or which code of another engine decides that.
	pathProperty = regexp.MustCompile(`(?i)(^|[._-])(path|location|impl|uri)$`)

	// retentionProperty matches the properties that say when snapshots and files may be deleted.
	retentionProperty = regexp.MustCompile(`(?i)^(history\.expire\.|vacuum_|gc\.|nessie\.|sinter\.cleanup\.|` +
		`write\.metadata\.(delete-after-commit|previous-versions))`)
)

// checkPaths leaves the properties that name the server's files to administrators.
func checkPaths(user *accounts.Account, keys []string) error {
	for _, key := range keys {
		// A property of one column ends in the column's name, which may be "path".
		if pathProperty.MatchString(key) && !strings.Contains(key, ".column.") {
			return user.CheckAdmin(key + ", which names the server's files,")
		}
	}
	return nil
}

// forRetention returns DELETE if a change of these properties can get data deleted, and else no privilege.
func forRetention(keys []string) accounts.Privileges {
	if slices.ContainsFunc(keys, retentionProperty.MatchString) {
		return accounts.Delete
	}
	return 0
}

func keysOf(properties map[string]string) []string { return slices.Sorted(maps.Keys(properties)) }
