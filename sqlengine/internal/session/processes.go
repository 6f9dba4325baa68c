package session

import (
	"fmt"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"

	"github.com/sinter/sinter/sqlengine/internal/tables"
)

// ownProcesses is the process list as one statement may see and kill it. An administrator has all
// sessions, and any other user only those of the same account.
type ownProcesses struct {
	sql.ProcessList
	session *Session
	scope   *tables.Scope
}

// find returns a session, if the user has a right to it.
func (p ownProcesses) find(id uint32) (*Session, error) {
	found, ok := p.session.engine.sessions.Load(id)
	if !ok {
		return nil, mysql.NewSQLError(mysql.ERNoSuchThread, "HY000",
			"there is no connection %d; SHOW PROCESSLIST lists them", id)
	}
	other := found.(*Session)

	user := p.session.user()
	owner := other.user() // It is nil until that client has logged in.
	isOwn := owner != nil && owner.Same(user)
	if !isOwn && !user.IsAdmin() {
		return nil, mysql.NewSQLError(mysql.ERKillDenied, "HY000",
			"connection %d is not yours; only an administrator can kill it", id)
	}
	return other, nil
}

// Processes lists the sessions that the user may see.
func (p ownProcesses) Processes() []sql.Process {
	var visible []sql.Process
	for _, process := range p.ProcessList.Processes() {
		other, err := p.find(process.Connection)
		if err != nil {
			continue
		}

		// The column State shows the keys of Progress, so a job's progress is written as the only key.
		process.Progress = nil
		if e := other.progress.Load(); e != nil {
			state := fmt.Sprintf("%s %s, %d%%", e.Phase, e.Table, e.Percent())
			process.Progress = map[string]sql.TableProgress{state: {}}
		}
		visible = append(visible, process)
	}
	return visible
}

// Kill cancels a session's statement. It cannot return an error, so a refusal goes to the scope.
func (p ownProcesses) Kill(id uint32) {
	if _, err := p.find(id); err != nil {
		p.scope.Fail(err)
		return
	}
	p.ProcessList.Kill(id)
}

// disconnect carries out KILL CONNECTION.
func (p ownProcesses) disconnect(id uint32) error {
	other, err := p.find(id)
	if err != nil {
		return err
	}
	other.client.Disconnect()
	return nil
}
