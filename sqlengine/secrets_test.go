package sqlengine_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
)

func TestARefusalNamesNoHiddenTable(t *testing.T) {
	refuse := &procedures.Procedure{
		Name:   "refuse",
		Access: procedures.Reads,
		Params: []procedures.Param{{Name: "table", Type: procedures.String}},
		Planner: func(context.Context, procedures.Env, procedures.Args) (procedures.Plan, error) {
			return nil, fault.About("hidden", "t", errors.New("hidden.t is in the way"))
		},
	}
	s, root := withTables(t, refuse)
	ann := s.as("ann", "ALL ON db.*")
	for _, statement := range []string{"CALL refuse('db.t')", "EXPLAIN CALL refuse('db.t')"} {
		_, err := ann.try(statement)
		require.ErrorContains(t, err, "a table that you cannot read")
		require.NotContains(t, err.Error(), "hidden")
		_, err = root.try(statement)
		require.ErrorContains(t, err, "hidden.t")
	}
}

func TestKeysOfEveryStoreAreRedacted(t *testing.T) {
	c := start(t).connect()
	c.exec(`CREATE TABLE t (a int) TBLPROPERTIES ('s3.sse.key' = 'hush', 'gcs.jsonkey' = 'hush',
		'adls.connection-string.account' = 'hush', 'header.Authorization' = 'hush')`)
	for _, query := range []string{"SHOW TBLPROPERTIES t", "SHOW CREATE TABLE t"} {
		require.NotContains(t, c.text(query), "hush", query)
	}
}
