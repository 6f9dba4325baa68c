//go:build interop

package interop

import (
	"database/sql"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
)

func TestSparkReadsATransaction(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id bigint, s string)")
		tb.spark("INSERT INTO $t VALUES (1, 'old'), (2, 'old'), (5, 'twin')", "INSERT INTO $t VALUES (3, 'old'), (4, 'old'), (5, 'twin')")
		const lineage = "SELECT concat(id, ' ', _row_id) FROM $t WHERE id IN (1, 3)"
		var rowIDs []string
		if version == 3 {
			rowIDs = tb.values(lineage)
		}

		db, err := sql.Open("mysql", "root@tcp("+sinter.Addr()+")/")
		require.NoError(t, err)
		defer db.Close()
		tx, err := db.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		write := func(statements ...string) {
			for _, statement := range statements {
				_, err := tx.ExecContext(t.Context(), tb.expand(statement))
				require.NoError(t, err, statement)
			}
		}
		write("INSERT INTO $t VALUES (6, 'new'), (7, 'new'), (8, 'new')", "UPDATE $t SET s = 'changed' WHERE id IN (1, 6)", "DELETE FROM $t WHERE id = 5 LIMIT 1")
		require.Positive(t, tb.sinter("OPTIMIZE TABLE $t").Affected)
		tb.sinter("DELETE FROM $t WHERE id = 4")
		write("DELETE FROM $t WHERE id IN (2, 7)", "UPDATE $t SET s = 'again' WHERE id = 1")
		snapshots := tb.count("$t.snapshots")
		require.NoError(t, tx.Commit())

		require.Equal(t, snapshots+1, tb.count("$t.snapshots"))
		require.ElementsMatch(t, []string{"1 again", "3 old", "5 twin", "6 changed", "8 new"}, tb.values("SELECT concat(id, ' ', s) FROM $t"))
		if version == 3 {
			require.ElementsMatch(t, rowIDs, tb.values(lineage))
			require.Equal(t, 5, tb.count("(SELECT DISTINCT _row_id FROM $t WHERE _row_id IS NOT NULL)"))
			require.ElementsMatch(t, []string{"1", "6", "8"},
				tb.values("SELECT string(id) FROM (SELECT id, rank() OVER (ORDER BY _last_updated_sequence_number DESC) AS age FROM $t) WHERE age = 1"))
		}
	})
}
