// Package grammar splits a script into statements, and parses those that MySQL lacks or spells
// differently: maintenance, Spark's DDL, accounts, transactions and prepared statements.
//
// [Parse] reads one statement. It takes the tokens from sqltext's lexer, checks them against size
// limits (limits.go), and rewrites what the MySQL parser of the query engine cannot read (dots.go,
// names.go, travel.go, variables.go and respell.go). A recursive-descent parser (parser.go, with a file for
// each family of statements) then builds a [Node]. Queries and expressions are not parsed here.
// They are passed on as text, in an [Ordinary] or an [Expr].
package grammar

// A Statement is one statement of a script.
type Statement struct {
	Node   Node   // nil if the script held no statement
	Text   string // the statement as it was written
	Offset int    // the position of its first byte in the script
	Params int    // the number of "?" in it
}

// A Node is one of the statement types of this package.
type Node interface{ node() }

// An Expr is the text of a MySQL expression. The statement's parameters are
// spelled :v1, :v2 and so on.
type Expr string

// A TableName names a table. Database is empty for the current one.
type TableName struct {
	Database string
	Table    string
}

// Ordinary is a statement that is left to the query engine's MySQL parser. Its SQL has no comments,
// its parameters are spelled as in an Expr, and db.t.files has become db.`t$files`.
type Ordinary struct {
	SQL  string
	Verb string // its first word, in upper case
}

// Compact is ALTER TABLE ... COMPACT or OPTIMIZE.
type Compact struct {
	Explain   bool
	Table     TableName
	Partition []Argument
	Tier      Expr // empty for the default
	Where     Template
	Async     bool
	Athena    bool // the statement is Athena's OPTIMIZE
}

// ShowCompactions is SHOW COMPACTIONS. Table is nil for those of all tables.
type ShowCompactions struct{ Table *TableName }

// AbortCompactions is ABORT COMPACTIONS.
type AbortCompactions struct{ IDs []Expr }

// Set is a SET that assigns some of Sinter's system variables.
type Set struct {
	Assignments []Assignment
	Others      *Ordinary // a SET of the statement's other variables, if it has any
}

// A Variable names one of Sinter's system variables. The name has their prefix, but may not exist.
type Variable struct {
	Name   string
	Global bool
}

// An Assignment gives a variable a value, which is empty for DEFAULT.
type Assignment struct {
	Variable
	Value Expr
}

// A Template is SQL text with holes for parameters and variables.
type Template []Piece

// A Piece is one part of a Template: either fixed text, or a hole that a value will fill.
type Piece struct {
	Text string
	Hole Expr
}

// Call is CALL.
type Call struct {
	Explain   bool
	Procedure string
	Args      []Argument
}

// Command is ALTER TABLE ... EXECUTE, VACUUM, or Dremio's OPTIMIZE TABLE.
type Command struct {
	Own     bool // Name is that of a procedure with a statement of its own, which EXECUTE cannot name
	Explain bool
	Table   TableName
	Name    string
	Args    []Argument
	Where   Template
}

// Help is HELP. Topic is empty for the list of topics.
type Help struct{ Topic string }

// An Argument is a value with a name, which is empty for a positional one.
type Argument struct {
	Name  string
	Value Expr
}

// CreateDatabase is CREATE DATABASE.
type CreateDatabase struct {
	Name        string
	IfNotExists bool
	Properties  map[string]string // nil if it has none
	Warnings    []string
}

// DropDatabase is DROP DATABASE.
type DropDatabase struct {
	Name     string
	IfExists bool
	Cascade  bool
}

// AlterDatabase is ALTER DATABASE ... SET or UNSET PROPERTIES.
type AlterDatabase struct {
	Name     string
	Set      map[string]string
	Unset    []string
	IfExists bool
}

// ShowDatabaseProperties is SHOW DBPROPERTIES. Key is empty for all of them.
type ShowDatabaseProperties struct {
	Name string
	Key  string
}

// CreateView is CREATE TEMPORARY VIEW. Query is like the SQL of an Ordinary.
type CreateView struct {
	Name    string
	Query   string
	Replace bool
}

// DropView is DROP VIEW.
type DropView struct {
	Name     string
	IfExists bool
}

// Ref is ALTER TABLE ... CREATE, REPLACE or DROP of a BRANCH or TAG, which Iceberg calls refs.
type Ref struct {
	Table    TableName
	Name     string
	Tag      bool // false for a branch
	Create   bool
	Replace  bool
	Drop     bool
	Optional bool // IF EXISTS or IF NOT EXISTS
	Snapshot Expr // empty for the current one

	// These are 0 if they are not given.
	MaxRefAgeMs        int64
	MaxSnapshotAgeMs   int64
	MinSnapshotsToKeep int
}

// WriteOrder is ALTER TABLE ... WRITE ORDERED BY, or, without an Order, WRITE UNORDERED.
type WriteOrder struct {
	Table TableName
	Order string
}

// SetProperties is ALTER TABLE ... SET TBLPROPERTIES.
type SetProperties struct {
	Table      TableName
	Properties map[string]string
}

// UnsetProperties is ALTER TABLE ... UNSET TBLPROPERTIES.
type UnsetProperties struct {
	Table    TableName
	Keys     []string
	IfExists bool
}

// ShowProperties is SHOW TBLPROPERTIES. Key is empty for all of them.
type ShowProperties struct {
	Table TableName
	Key   string
}

// Prepare is PREPARE ... FROM.
type Prepare struct {
	Name string
	Text Expr
}

// Execute is EXECUTE ... USING.
type Execute struct {
	Name  string
	Using []Expr
}

// Deallocate is DEALLOCATE PREPARE.
type Deallocate struct{ Name string }

func (*Ordinary) node()               {}
func (*Compact) node()                {}
func (*Call) node()                   {}
func (*Command) node()                {}
func (*Help) node()                   {}
func (*Ref) node()                    {}
func (*WriteOrder) node()             {}
func (*CreateView) node()             {}
func (*DropView) node()               {}
func (*CreateDatabase) node()         {}
func (*DropDatabase) node()           {}
func (*SetProperties) node()          {}
func (*UnsetProperties) node()        {}
func (*ShowProperties) node()         {}
func (*AlterDatabase) node()          {}
func (*ShowDatabaseProperties) node() {}
func (*ShowCompactions) node()        {}
func (*AbortCompactions) node()       {}
func (*Set) node()                    {}
func (*Prepare) node()                {}
func (*Execute) node()                {}
func (*Deallocate) node()             {}
