package sqlengine_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestJobsDoNotPassToANamesake(t *testing.T) {
	s := start(t)
	root := s.connect()
	root.fragment("t", 3)
	dropped := s.as("ann", "ALTER ON db.t")
	dropped.exec("ALTER TABLE db.t COMPACT 'minor'")
	queued := dropped.submit("ALTER TABLE db.t COMPACT 'full' ASYNC")
	connection := dropped.text("SELECT CONNECTION_ID()")
	require.Len(t, dropped.rows("SHOW COMPACTIONS"), 2)

	root.exec("DROP USER ann")
	ann := s.as("ann")
	require.Empty(t, ann.rows("SHOW COMPACTIONS"))
	require.Empty(t, ann.rows("SELECT * FROM sinter.jobs"))
	ann.fails(fmt.Sprint("ABORT COMPACTIONS ", queued), 1142, "not yours")
	require.Len(t, ann.rows("SHOW PROCESSLIST"), 1)
	ann.fails("KILL "+connection, 1095)
	dropped.fails("SHOW COMPACTIONS", 1045, "dropped")

	// The job does not run even if the namesake has the privilege for it.
	root.exec("GRANT ALTER ON db.t TO ann")
	s.startCompactor()
	root.await(fmt.Sprint("SELECT state FROM sinter.jobs WHERE id = ", queued), "failed")
	require.Contains(t, root.text("SHOW COMPACTIONS t"), "the account of ann was dropped")
	root.expect("SELECT COUNT(*) FROM db.t.files", "3")
}

func TestJobsDoNotPassToTheSameUserAtAnotherHost(t *testing.T) {
	s := start(t)
	root := s.connect()
	root.fragment("t", 3)
	s.as("ann", "ALTER ON db.t").exec("ALTER TABLE db.t COMPACT ASYNC")
	root.exec("CREATE USER ann@localhost")
	local, err := s.dial("ann", "", nil)
	require.NoError(t, err)
	require.Empty(t, local.rows("SHOW COMPACTIONS"))
}
