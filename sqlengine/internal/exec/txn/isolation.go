package txn

import (
	"cmp"
	"errors"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// The session variables that concern transactions.
const (
	isolationVariable  = "transaction_isolation"
	readOnlyVariable   = "transaction_read_only"
	completionVariable = "completion_type"

	// Older clients know the first two by these names.
	oldIsolationVariable = "tx_isolation"
	oldReadOnlyVariable  = "tx_read_only"
)

// synonyms pairs each variable with the other name that must keep the same value.
var synonyms = []struct{ name, other string }{
	{isolationVariable, oldIsolationVariable},
	{oldIsolationVariable, isolationVariable},
	{readOnlyVariable, oldReadOnlyVariable},
	{oldReadOnlyVariable, readOnlyVariable},
}

const serializable = "SERIALIZABLE"

var (
	errSerializable = exec.Unsupported("SERIALIZABLE is not supported: tables share no snapshot; " +
		"use REPEATABLE READ, with SELECT ... FOR UPDATE")
	errCompletionType = exec.Unsupported("completion_type is not supported; write COMMIT AND CHAIN")
)

// Autocommit reports whether the variable autocommit is on.
func (m *Manager) Autocommit() bool { return m.isOn(sql.AutoCommitSessionVar) }

func (m *Manager) variable(name string) any {
	v, _ := m.state.GetSessionVariable(nil, name) // go-mysql-server defines all that we ask for.
	return v
}

func (m *Manager) variableText(name string) string { return value.Text(m.variable(name)) }

func (m *Manager) isOn(name string) bool {
	on, _ := value.Bool(m.variable(name))
	return on
}

// Settings are the values that the variables about transactions had at some time.
type Settings struct {
	values     map[string]any
	autocommit bool
}

// Settings returns the present values, for a later call of ApplyChanges.
func (m *Manager) Settings() Settings {
	values := map[string]any{completionVariable: m.variable(completionVariable)}
	for _, s := range synonyms {
		values[s.name] = m.variable(s.name)
	}
	return Settings{values: values, autocommit: m.Autocommit()}
}

// ApplyChanges acts on what a SET has changed. It takes back the values that are not supported, and
// commits the transaction if autocommit was switched on. An error in one step does not skip the others.
func (m *Manager) ApplyChanges(env *exec.Env, before Settings) error {
	restore := func(name string) error { return m.state.SetSessionVariable(env.Ctx, name, before.values[name]) }

	err := m.copyToSynonyms(env.Ctx, before)
	if m.variableText(isolationVariable) == serializable {
		err = errors.Join(errSerializable, restore(isolationVariable), restore(oldIsolationVariable))
	}
	if m.variableText(completionVariable) != value.Text(before.values[completionVariable]) {
		err = errors.Join(errCompletionType, restore(completionVariable))
	}
	if !before.autocommit && m.Autocommit() {
		commitErr := m.commit(env)
		err = errors.Join(commitErr, err)
	}
	return err
}

// copyToSynonyms gives the new value of each changed variable to its other name.
func (m *Manager) copyToSynonyms(ctx *sql.Context, before Settings) error {
	var first error
	for _, s := range synonyms {
		if now := m.variable(s.name); now != before.values[s.name] {
			err := m.state.SetSessionVariable(ctx, s.other, now)
			first = cmp.Or(first, err)
		}
	}
	return first
}

// DetectLocks tells the scope if a statement has FOR UPDATE or LOCK IN SHARE MODE. Nothing can stop
// another engine from writing, so in place of a lock, the transaction fails if anyone does.
func DetectLocks(scope *tables.Scope, stmt ast.Statement) error {
	var visit ast.Visit
	visit = func(node ast.SQLNode) (bool, error) {
		var lock *ast.Lock
		switch n := node.(type) {
		case *ast.Select:
			lock = n.Lock
		case *ast.SetOp:
			if err := ast.Walk(visit, n.With, n.OrderBy); err != nil { // Walk leaves these parts out.
				return false, err
			}
			lock = n.Lock
		}
		if lock == nil || lock.Type == "" {
			return true, nil
		}
		if strings.Contains(lock.Type, "skip locked") {
			return false, exec.Unsupported(
				"SKIP LOCKED is not supported: rows are never locked, and conflicts are found at COMMIT")
		}
		scope.Locking = true
		return true, nil
	}
	return ast.Walk(visit, stmt)
}
