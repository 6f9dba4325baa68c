//go:build interop

package places

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

var withoutDeletes = newPlace("keeping_s3", 2, func(_ context.Context, dir string) (peers.Place, error) {
	store, err := theS3()
	if err != nil {
		return peers.Place{}, err
	}
	p := peers.SQLite(filepath.Join(dir, "catalog.db"), store.Place())
	p.Warehouse = "s3://" + peers.Bucket + "/keeping"
	settings := map[string]string{"s3.delete-enabled": "false", "s3.delete.tags.expired": "yes"}
	return p.With(p.Catalog, settings, settings), nil
})

func TestCleanupLeavesObjectsWhereSparkDoes(t *testing.T) {
	t.Parallel()
	const expire = "CALL $cat.system.expire_snapshots('$t', TIMESTAMP '2100-01-01 00:00:00')"
	d := withoutDeletes.database(t)
	d.create()
	all := d.values(everyFile)
	d.spark(expire)
	require.ElementsMatch(t, all, d.existing(all...), "Spark deleted a file")

	d.sinter("ALTER TABLE $t COMPACT")
	all = append(all, d.values(everyFile)...)
	require.Contains(t, d.sinter(expire).Message, "to the bucket's own rules")
	d.sinter("CREATE TABLE $db.old (file_path text, last_modified timestamp)",
		"INSERT INTO $db.old VALUES ('"+strings.Join(all, "', '2020-01-01'), ('")+"', '2020-01-01')")
	removal := d.sinter("CALL system.remove_orphan_files(table => '$t', file_list_view => '$db.old')")
	require.Regexp(t, "Left .* orphan files .* to the bucket's own rules", removal.Message)
	require.Contains(t, d.sinter("CALL system.restore_files('$t')").Message, "the trash is empty")
	d.agree(300)
	require.ElementsMatch(t, all, d.existing(all...))
}
