package accounts

import (
	"strings"

	"github.com/sinter/sinter/internal/sqltext"
)

// Privileges is a set of privileges, with one bit for each.
type Privileges uint

// The privileges.
const (
	Select Privileges = 1 << iota
	Insert
	Update
	Delete
	Create
	Drop
	Alter
	// Admin is given by GRANT ALL ON *.*, and is lost when any privilege on *.* is revoked.
	Admin

	// All is every privilege but Admin.
	All = Admin - 1
)

// privilegeNames is in the order of the constants. The state holds these words.
var privilegeNames = []string{"SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "DROP", "ALTER", "ADMIN"}

// ParsePrivilege returns the privilege of a name in any letter case, or none.
func ParsePrivilege(name string) Privileges {
	for i, known := range privilegeNames {
		if strings.EqualFold(name, known) {
			return 1 << i
		}
	}
	return 0
}

func (p Privileges) names() []string {
	var names []string
	for i, name := range privilegeNames {
		if p&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// String lists the privileges as GRANT does.
func (p Privileges) String() string { return strings.Join(p.names(), ", ") }

// An Object is a table, a database if Table is empty, or the catalog if both are.
// Names are literal and case-sensitive, as in the catalog.
type Object struct{ Namespace, Table string }

// covers reports whether inner is o, or lies inside it.
func (o Object) covers(inner Object) bool {
	switch {
	case o.Namespace == "":
		return true
	case o.Table == "":
		return o.Namespace == inner.Namespace
	default:
		return o == inner
	}
}

// String names the object as GRANT does.
func (o Object) String() string {
	switch {
	case o.Namespace == "":
		return "*.*"
	case o.Table == "":
		return sqltext.QuoteName(o.Namespace) + ".*"
	default:
		return sqltext.QuoteName(o.Namespace, o.Table)
	}
}

// A Grant is privileges on an object.
type Grant struct {
	Privileges Privileges
	On         Object
}
