// Package ddl carries out the statements that create, alter and drop databases, tables and
// temporary views. A database is what Iceberg calls a namespace.
//
// [Run] takes those that change the catalog. They cannot be rolled back, so each first commits the
// session's transaction. [CreateView] and [DropView] change only the session.
package ddl

import (
	"fmt"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/call"
	"github.com/sinter/sinter/sqlengine/internal/exec/txn"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
)

// Run carries out a statement that changes the catalog.
func Run(env *exec.Env, tx *txn.Manager, node grammar.Node) (exec.OKPacket, error) {
	err := tx.CommitImplicitly(env)
	if err != nil {
		return exec.OKPacket{}, err
	}

	var answer exec.OKPacket
	switch n := node.(type) {
	case *grammar.CreateDatabase:
		err = createDatabase(env, n)
		err = env.Tolerate(n.IfNotExists, err, fault.ErrNamespaceExists)
	case *grammar.DropDatabase:
		err = dropDatabase(env, n)
		err = env.Tolerate(n.IfExists, err, fault.ErrNoNamespace)
	case *grammar.AlterDatabase:
		err = alterDatabase(env, n)
	case *grammar.CreateTable:
		answer.Affected, err = createTable(env, n)
		err = env.Tolerate(n.IfNotExists, err, fault.ErrTableExists)
	case *grammar.DropTable:
		err = dropTables(env, n)
	case *grammar.RenameTables:
		err = renameTables(env, n)
	case *grammar.Truncate:
		err = truncate(env, n)
	case *grammar.AlterTable:
		err = alterTable(env, n)
	case *grammar.SetProperties:
		err = setProperties(env, n)
	case *grammar.UnsetProperties:
		err = unsetProperties(env, n)
	case *grammar.Ref:
		answer, err = call.ChangeRef(env, n)
	case *grammar.WriteOrder:
		err = call.SetWriteOrder(env, n)
	default:
		err = fmt.Errorf("internal error: nothing runs a %T", n)
	}
	return answer, err
}
