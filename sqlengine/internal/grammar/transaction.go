package grammar

// A TransactionVerb is what a Transaction statement does.
type TransactionVerb int

// The statements that control transactions.
const (
	Begin TransactionVerb = iota
	Commit
	Rollback
	Savepoint
	RollbackToSavepoint
	ReleaseSavepoint
	SetTransaction // for the next transaction only
	LockTables
	UnlockTables
	ToggleKeys // ALTER TABLE ... DISABLE KEYS or ENABLE KEYS, as dumps have around their rows
)

// Transaction is a statement that controls transactions.
type Transaction struct {
	Verb TransactionVerb
	Name string // of a savepoint
	Mode TransactionMode

	Snapshot bool // WITH CONSISTENT SNAPSHOT
	Chain    bool // AND CHAIN
}

// A TransactionMode holds the characteristics that a statement gives a transaction. Those that it leaves out are zero.
type TransactionMode struct {
	Isolation string // as the variable transaction_isolation spells it
	ReadOnly  *bool
}

func (*Transaction) node() {}

// transaction parses a statement that controls transactions.
// It returns nil, and consumes nothing, if the statement is of another kind.
func (p *parser) transaction() *Transaction {
	n := &Transaction{}
	switch {
	case p.accept("BEGIN"):
		p.accept("WORK")
	case p.accept("START", "TRANSACTION"):
		if p.more() {
			p.commaList(func() { p.startOption(n) })
		}
	case p.accept("SET", "TRANSACTION"):
		n.Verb = SetTransaction
		p.commaList(func() { p.characteristic(&n.Mode) })
	case p.accept("COMMIT"):
		p.transactionEnd(n, Commit)
	case p.accept("ROLLBACK", "TO"), p.accept("ROLLBACK", "WORK", "TO"):
		p.accept("SAVEPOINT")
		n.Verb = RollbackToSavepoint
		n.Name = p.name("a savepoint's name")
	case p.accept("ROLLBACK"):
		p.transactionEnd(n, Rollback)
	case p.accept("SAVEPOINT"):
		n.Verb = Savepoint
		n.Name = p.name("a savepoint's name")
	case p.accept("RELEASE", "SAVEPOINT"):
		n.Verb = ReleaseSavepoint
		n.Name = p.name("a savepoint's name")
	case p.accept("LOCK", "TABLES"), p.accept("LOCK", "TABLE"):
		n.Verb = LockTables
		p.commaList(func() { p.expr() })
	case p.accept("UNLOCK", "TABLES"), p.accept("UNLOCK", "TABLE"):
		n.Verb = UnlockTables
	case p.endsWithToggleKeys() && p.accept("ALTER", "TABLE"):
		n.Verb = ToggleKeys
		p.tableName()
		p.acceptAny("DISABLE", "ENABLE")
		p.expect("KEYS")
	default:
		return nil
	}
	return n
}

// endsWithToggleKeys reports whether the statement's last words are DISABLE KEYS or ENABLE KEYS.
func (p *parser) endsWithToggleKeys() bool {
	last := len(p.tokens) - 1
	return last > 3 && p.peek(last-1).Is("DISABLE", "ENABLE") && p.peek(last).Is("KEYS")
}

// startOption parses one option of START TRANSACTION.
func (p *parser) startOption(n *Transaction) {
	if p.accept("WITH", "CONSISTENT", "SNAPSHOT") {
		n.Snapshot = true
	} else if !p.accessMode(&n.Mode) {
		p.expected("READ ONLY, READ WRITE or WITH CONSISTENT SNAPSHOT")
	}
}

// accessMode parses READ ONLY or READ WRITE, if one comes next.
func (p *parser) accessMode(mode *TransactionMode) bool {
	switch {
	case p.accept("READ", "ONLY"):
		mode.ReadOnly = new(true)
	case p.accept("READ", "WRITE"):
		mode.ReadOnly = new(false)
	default:
		return false
	}
	return true
}

// characteristic parses one item of SET TRANSACTION.
func (p *parser) characteristic(mode *TransactionMode) {
	if p.accessMode(mode) {
		return
	}
	p.expect("ISOLATION", "LEVEL")
	switch {
	case p.accept("REPEATABLE", "READ"):
		mode.Isolation = "REPEATABLE-READ"
	case p.accept("READ", "COMMITTED"):
		mode.Isolation = "READ-COMMITTED"
	case p.accept("READ", "UNCOMMITTED"):
		mode.Isolation = "READ-UNCOMMITTED"
	case p.accept("SERIALIZABLE"):
		mode.Isolation = "SERIALIZABLE"
	default:
		p.expected("an isolation level")
	}
}

// transactionEnd parses what follows COMMIT or ROLLBACK.
func (p *parser) transactionEnd(n *Transaction, verb TransactionVerb) {
	p.accept("WORK")
	n.Verb = verb
	n.Chain = p.accept("AND", "CHAIN")
	p.accept("AND", "NO", "CHAIN")
	p.accept("NO", "RELEASE")
	if p.accept("RELEASE") {
		p.unsupported("RELEASE is not supported; close the connection instead")
	}
}
