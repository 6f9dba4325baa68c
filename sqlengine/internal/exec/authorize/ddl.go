package session

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
)

func (x *execution) authorizeDefinition(node grammar.Node) error {
	user := x.user()
	switch n := node.(type) {
	case *grammar.CreateDatabase:
		return cmp.Or(user.Check(accounts.Create, accounts.Object{Namespace: n.Name}), x.checkPaths(keysOf(n.Properties)))
	case *grammar.DropDatabase:
		return user.Check(accounts.Drop, accounts.Object{Namespace: n.Name})
	case *grammar.AlterDatabase:
		keys := append(keysOf(n.Set), n.Unset...)
		return cmp.Or(user.Check(toChange(keys), accounts.Object{Namespace: n.Name}), x.checkPaths(keys))
	case *grammar.CreateTable:
		return x.authorizeCreate(n)
	case *grammar.DropTable:
		if n.Purge {
			return x.need(accounts.Drop|accounts.Delete, n.Tables...)
		}
		return x.need(accounts.Drop, n.Tables...)
	case *grammar.Truncate:
		return x.need(accounts.Drop, n.Table)
	case *grammar.RenameTables: // Grants stay with the names, so the new one may let the user read.
		return cmp.Or(x.need(accounts.Select|accounts.Alter|accounts.Drop, n.From...), x.need(accounts.Create|accounts.Insert, n.To...))
	case *grammar.AlterTable:
		return x.need(accounts.Alter, n.Table)
	case *grammar.Compact:
		return x.need(accounts.Alter, n.Table)
	case *grammar.WriteOrder:
		return x.need(accounts.Alter, n.Table)
	case *grammar.SetProperties:
		return cmp.Or(x.need(toChange(keysOf(n.Properties)), n.Table), x.checkPaths(keysOf(n.Properties)))
	case *grammar.UnsetProperties:
		return cmp.Or(x.need(toChange(n.Keys), n.Table), x.checkPaths(n.Keys))
	case *grammar.Ref:
		if n.Replace || n.Drop || n.MaxRefAgeMs != 0 || n.MaxSnapshotAgeMs != 0 || n.MinSnapshotsToKeep != 0 {
			return x.need(accounts.Alter|accounts.Delete, n.Table)
		}
		return x.need(accounts.Alter, n.Table)
	default:
		return user.CheckAdmin("this statement")
	}
}

func (x *execution) authorizeCreate(n *grammar.CreateTable) error {
	needs := accounts.Create
	keys := keysOf(n.Properties)
	if n.Query != "" {
		needs |= accounts.Insert
	}
	if n.Replace { // The table keeps its history, which the new properties then rule.
		needs |= accounts.Drop | toChange(keys)&accounts.Delete
	}
	if n.Location != "" {
		keys = append(keys, "LOCATION")
	}
	err := cmp.Or(x.need(needs, n.Table), x.checkPaths(keys))
	if err == nil && n.Like != nil {
		return x.need(accounts.Select, *n.Like)
	}
	return err
}

// authorizeReplacement checks the properties that LIKE has brought along, which will rule the table's history.
func (x *execution) authorizeReplacement(n *grammar.CreateTable, properties map[string]string) error {
	return x.need(accounts.Drop|toChange(keysOf(properties))&accounts.Delete, n.Table)
}

var (
	// pathProperty matches what says where files go, or which code of another engine decides that.
	pathProperty = regexp.MustCompile(`(?i)(^|[._-])(path|location|impl|uri)$`)
	// retentionProperty matches what says when snapshots and files may be deleted.
	retentionProperty = regexp.MustCompile(`(?i)^(history\.expire\.|vacuum_|gc\.|nessie\.|sinter\.cleanup\.|write\.metadata\.(delete-after-commit|previous-versions))`)
)

func keysOf(properties map[string]string) []string { return slices.Sorted(maps.Keys(properties)) }

func (x *execution) checkPaths(keys []string) error {
	for _, key := range keys {
		if pathProperty.MatchString(key) && !strings.Contains(key, ".column.") { // A column may have any name.
			return x.user().CheckAdmin(key + ", which names the server's files,")
		}
	}
	return nil
}

// toChange returns what it takes to set or unset properties.
func toChange(keys []string) accounts.Privileges {
	if slices.ContainsFunc(keys, retentionProperty.MatchString) {
		return accounts.Alter | accounts.Delete
	}
	return accounts.Alter
}
