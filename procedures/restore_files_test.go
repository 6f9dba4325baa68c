package procedures_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
)

func TestTheTrashNeedsNoSetting(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1)
	require.Equal(t,
		"Nothing to do: the trash is empty; "+
			"only remove_orphan_files moves files there, and it deletes them once their trash_days are over",
		tbl.Call("restore_files", nil).Message)

	orphan := tbl.Litter(tbl.Metadata().Location(), "data", "orphan")
	tbl.Age()
	tbl.Call("remove_orphan_files", nil)
	require.NoFileExists(t, orphan)
	require.Equal(t, "Restored 1 of 1 file", tbl.Call("restore_files", nil).Message)
	require.FileExists(t, orphan)
}
