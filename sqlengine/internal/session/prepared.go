package session

import (
	"errors"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/query"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

var errNotPrepared = errors.New("no such prepared statement")

// prepare carries out PREPARE. Statements that a client prepares through the protocol are kept by
// the package wire instead.
func (s *Session) prepare(env *exec.Env, n *grammar.Prepare) error {
	text, err := query.Evaluate(env, n.Text)
	if err != nil {
		return err
	}
	stmt, err := s.ParseOne(value.Text(text))
	if err != nil {
		return err
	}
	switch stmt.Node.(type) {
	case *grammar.Prepare, *grammar.Execute, *grammar.Deallocate:
		return exec.Unsupported("PREPARE, EXECUTE and DEALLOCATE cannot themselves be prepared")
	}
	if _, err := describe(env, stmt.Node); err != nil {
		return err
	}

	name := strings.ToLower(n.Name)
	if err := s.checkRoomFor(name, stmt); err != nil {
		return err
	}
	s.prepared[name] = stmt
	return nil
}

// checkRoomFor checks the session's limits as they would be with stmt prepared under a name.
func (s *Session) checkRoomFor(name string, stmt grammar.Statement) error {
	count := 1
	size := len(stmt.Text)
	for otherName, other := range s.prepared {
		if otherName != name {
			count++
			size += len(other.Text)
		}
	}
	return CheckPrepared(count, size)
}

func (s *Session) executePrepared(env *exec.Env, n *grammar.Execute) (exec.OKPacket, error) {
	stmt, err := s.findPrepared(n.Name)
	if err != nil {
		return exec.OKPacket{}, err
	}
	params, err := query.EvaluateAll(env, n.Using)
	if err != nil {
		return exec.OKPacket{}, err
	}
	return s.run(env, stmt, params)
}

func (s *Session) deallocate(n *grammar.Deallocate) error {
	if _, err := s.findPrepared(n.Name); err != nil {
		return err
	}
	delete(s.prepared, strings.ToLower(n.Name))
	return nil
}

func (s *Session) findPrepared(name string) (grammar.Statement, error) {
	stmt, ok := s.prepared[strings.ToLower(name)]
	if !ok {
		return stmt, fault.Errorf(errNotPrepared, "no prepared statement is named %q", name)
	}
	return stmt, nil
}
