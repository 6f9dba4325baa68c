package session

import (
	"fmt"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"

	"github.com/sinter/sinter/sqlengine/internal/tables"
)

// ownProcesses is the process list as one statement may see and kill it.
type ownProcesses struct {
	sql.ProcessList
	session *Session
	scope   *tables.Scope
}

// find returns a session that is the user's own, or any to an administrator.
func (p ownProcesses) find(id uint32) (*Session, error) {
	found, ok := p.session.engine.sessions.Load(id)
	if !ok {
		return nil, mysql.NewSQLError(mysql.ERNoSuchThread, "HY000", "there is no connection %d; SHOW PROCESSLIST lists them", id)
	}
	other := found.(*Session)
	user := p.session.user()
	if owner := other.user(); !user.IsAdmin() && (owner == nil || !owner.Same(user)) {
		return nil, mysql.NewSQLError(mysql.ERKillDenied, "HY000", "connection %d is not yours; only an administrator can kill it", id)
	}
	return other, nil
}

// Processes gives a statement that runs a job one progress, whose name is its state.
func (p ownProcesses) Processes() (visible []sql.Process) {
	for _, process := range p.ProcessList.Processes() {
		other, err := p.find(process.Connection)
		if err != nil {
			continue
		}
		process.Progress = nil
		if e := other.progress.Load(); e != nil {
			process.Progress = map[string]sql.TableProgress{fmt.Sprintf("%s %s, %d%%", e.Phase, e.Table, e.Percent()): {}}
		}
		visible = append(visible, process)
	}
	return visible
}

func (p ownProcesses) Kill(id uint32) {
	if _, err := p.find(id); err != nil {
		p.scope.Fail(err)
		return
	}
	p.ProcessList.Kill(id)
}

func (p ownProcesses) disconnect(id uint32) error {
	other, err := p.find(id)
	if err == nil {
		other.client.Disconnect()
	}
	return err
}
