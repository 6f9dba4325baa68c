package grammar

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/sqltext"
)

// In these nodes the zero accounts.Name stands for the session's own account.

// A User is an account with its authentication method and password. Either of those may be empty.
type User struct {
	Name     accounts.Name
	Method   accounts.Method
	Password Expr
}

// CreateUser is CREATE USER.
type CreateUser struct {
	Users       []User
	IfNotExists bool
}

// AlterUser is ALTER USER or SET PASSWORD.
type AlterUser struct {
	Users    []User
	IfExists bool
}

// DropUser is DROP USER.
type DropUser struct {
	Names    []accounts.Name
	IfExists bool
}

// Grant is GRANT or REVOKE.
type Grant struct {
	accounts.Grant
	Names      []accounts.Name
	Current    bool // the object is the current database, or a table in it
	Revoke     bool
	Everywhere bool // REVOKE ALL without ON
	IfExists   bool
}

// ShowGrants is SHOW GRANTS.
type ShowGrants struct{ Name accounts.Name }

// ShowUsers is SHOW USERS.
type ShowUsers struct{}

func (*CreateUser) node() {}
func (*AlterUser) node()  {}
func (*DropUser) node()   {}
func (*Grant) node()      {}
func (*ShowGrants) node() {}
func (*ShowUsers) node()  {}

// accountStatement parses a statement about accounts.
// It returns nil, and consumes nothing, if the statement is of another kind.
func (p *parser) accountStatement() Node {
	switch {
	case p.accept("CREATE", "USER"):
		return &CreateUser{IfNotExists: p.accept("IF", "NOT", "EXISTS"), Users: p.users(false)}
	case p.accept("ALTER", "USER"):
		return &AlterUser{IfExists: p.accept("IF", "EXISTS"), Users: p.users(true)}
	case p.accept("DROP", "USER"):
		return &DropUser{IfExists: p.accept("IF", "EXISTS"), Names: p.accountNames()}
	case p.accept("SET", "PASSWORD"):
		var u User
		if p.accept("FOR") {
			u.Name = p.accountName()
		}
		p.expect("=")
		u.Password = p.password()
		return &AlterUser{Users: []User{u}}
	case p.accept("GRANT"):
		return p.grant(&Grant{}, "TO")
	case p.accept("REVOKE"):
		return p.grant(&Grant{Revoke: true, IfExists: p.accept("IF", "EXISTS")}, "FROM")
	case p.accept("SHOW", "GRANTS", "FOR"):
		return &ShowGrants{Name: p.accountName()}
	case p.accept("SHOW", "GRANTS"):
		return &ShowGrants{}
	case p.accept("SHOW", "USERS"):
		return &ShowUsers{}
	case p.accept("SHOW", "PRIVILEGES"):
		return listPrivileges()
	case p.accept("FLUSH", "PRIVILEGES"):
		// Scripts end with this. Every change is in force already, so it becomes a SET that does nothing.
		return &Ordinary{Verb: "SET", SQL: "SET @@session.sql_mode = @@session.sql_mode"}
	case p.peek(0).Is("CREATE", "DROP", "SET") && p.peek(1).Is("ROLE"), p.accept("SET", "DEFAULT", "ROLE"):
		p.unsupported(noRoles)
		return &ShowUsers{} // Any node will do, since the parser has failed.
	}
	return nil
}

// listPrivileges returns the query that answers SHOW PRIVILEGES.
func listPrivileges() Node {
	const row = "SELECT %s AS `Privilege`, 'Databases,Tables' AS `Context`, '' AS `Comment`"
	var rows []string
	for name := range strings.SplitSeq(accounts.All.String(), ", ") {
		rows = append(rows, fmt.Sprintf(row, sqltext.String(name)))
	}
	return &Ordinary{Verb: "SELECT", SQL: strings.Join(rows, " UNION ALL ")}
}

const noRoles = "roles are not supported; grant privileges to each user"

// users parses the list of accounts in CREATE USER or ALTER USER.
func (p *parser) users(needPassword bool) []User {
	var users []User
	p.commaList(func() { users = append(users, p.user(needPassword)) })
	if t := p.peek(0); t.Is(userOptions...) {
		p.unsupported("the option %s is not supported; an account has a password and grants only",
			strings.ToUpper(t.Text))
	}
	return users
}

// user parses "account [IDENTIFIED [WITH method] BY password]".
func (p *parser) user(needPassword bool) User {
	u := User{Name: p.accountName()}
	switch {
	case p.accept("IDENTIFIED", "WITH"):
		method := p.nameOrText("an authentication method")
		u.Method = accounts.Method(strings.ToLower(method))
		p.expect("BY")
		u.Password = p.password()
	case p.accept("IDENTIFIED", "BY"):
		u.Password = p.password()
	case p.peek(0).Is("IDENTIFIED"), needPassword && !p.peek(0).Is(userOptions...):
		p.expected("IDENTIFIED BY")
	}
	return u
}

// userOptions start the options that MySQL has for an account and Sinter refuses.
var userOptions = []string{
	"REQUIRE", "WITH", "PASSWORD", "ACCOUNT", "DEFAULT", "COMMENT", "ATTRIBUTE", "REPLACE", "RETAIN", "DISCARD",
	"AND", "FAILED_LOGIN_ATTEMPTS", "PASSWORD_LOCK_TIME",
}

func (p *parser) password() Expr {
	if k := p.peek(0).Kind; k != sqltext.Quoted && k != sqltext.Param {
		p.expected("a password in straight quotes")
	}
	return Expr(p.next().Text)
}

func (p *parser) nameOrText(what string) string {
	if t := p.peek(0); t.Kind == sqltext.Quoted && t.Value() != "" {
		return p.next().Value()
	}
	return p.name(what)
}

func (p *parser) accountNames() []accounts.Name {
	var names []accounts.Name
	p.commaList(func() { names = append(names, p.accountName()) })
	return names
}

// accountName parses "user[@host]" or CURRENT_USER.
func (p *parser) accountName() accounts.Name {
	if p.accept("CURRENT_USER", "(", ")") || p.accept("USER", "(", ")") || p.accept("CURRENT_USER") {
		return accounts.Name{}
	}
	name := accounts.Name{User: p.nameOrText("a user's name"), Host: "%"}
	if p.peek(0).Kind == sqltext.Variable { // The lexer takes @host for a variable.
		name.Host = p.next().Text[1:]
		if name.Host == "" {
			name.Host = p.nameOrText("a host")
		}
	}
	name.Host = strings.ToLower(name.Host)
	return name
}

// grant parses what follows GRANT or REVOKE. The preposition, TO or FROM, comes before the accounts.
func (p *parser) grant(n *Grant, preposition string) Node {
	all := p.accept("ALL", "PRIVILEGES") || p.accept("ALL")
	switch {
	case all:
		n.Privileges = accounts.All
		if n.Revoke && p.accept(",") {
			p.expect("GRANT", "OPTION")
		}
	case !slices.ContainsFunc(p.tokens, func(t token) bool { return t.Is("ON") }):
		p.unsupported("expected ON and a table or database; " + noRoles)
	default:
		p.commaList(func() { n.Privileges |= p.privilege() })
	}

	n.Everywhere = all && n.Revoke && p.peek(0).Is("FROM")
	if !n.Everywhere {
		p.expect("ON")
		p.grantObject(n)
	}
	p.expect(preposition)
	n.Names = p.accountNames()
	onEverything := !n.Current && n.On == (accounts.Object{})
	if all && onEverything {
		n.Privileges |= accounts.Admin
	}

	isAdmin := n.Privileges&accounts.Admin != 0
	switch {
	case p.peek(0).Is("IDENTIFIED"):
		p.unsupported("GRANT does not set a password; use CREATE USER or ALTER USER")
	case !n.Revoke && p.accept("WITH", "GRANT", "OPTION") && !isAdmin:
		p.unsupported("WITH GRANT OPTION is supported only for ALL ON *.*: administrators alone can grant")
	}
	return n
}

func (p *parser) privilege() accounts.Privileges {
	if p.accept("USAGE") {
		return 0
	}
	privilege := accounts.ParsePrivilege(p.name("a privilege")) & accounts.All
	switch {
	case p.peek(0).Is("("):
		p.unsupported("privileges on columns are not supported; grant them on the table")
	case privilege == 0 || !p.peek(0).Is(",", "ON"):
		p.unsupported("the privileges are %s and ALL; ALL ON *.* makes an administrator", accounts.All)
	}
	return privilege
}

// grantObject parses what follows ON: *.*, db.*, db.t, * or t.
func (p *parser) grantObject(n *Grant) {
	if p.peek(0).Is("PROCEDURE", "FUNCTION") && !p.peek(1).Is(".", "TO", "FROM") {
		p.unsupported("privileges on procedures are not supported; HELP says which ones each needs on its table")
	}
	p.accept("TABLE")
	if p.accept("*", ".", "*") {
		return
	}

	part := func() string {
		if p.accept("*") {
			return ""
		}
		return p.name("a table, db.* or *.*")
	}
	first := part()
	n.Current = first == "" || !p.accept(".")
	if n.Current {
		n.On.Table = first
		return
	}
	namespace := strings.ReplaceAll(first, `\_`, "_") // MySQL reads the name as a pattern, so tools escape "_".
	n.On = accounts.Object{Namespace: namespace, Table: part()}
	if strings.Contains(first, "%") {
		p.unsupported("patterns for databases are not supported; grant on each, or on *.*")
	}
}
