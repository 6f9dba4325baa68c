//go:build interop

package places

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

var hadoopOnDisk = newPlace("hadoop_disk", 2, func(_ context.Context, dir string) (peers.Place, error) {
	return peers.Hadoop(disk(dir).Warehouse), os.Mkdir(disk(dir).Warehouse, 0o777)
})

func TestHadoopFolders(t *testing.T) {
	t.Parallel()
	d := hadoopOnDisk.database(t)
	metadata := filepath.Join(d.site.Warehouse, d.name, "t", "metadata")
	d.spark("CREATE TABLE $t (id int) TBLPROPERTIES ('write.metadata.compression-codec' = 'gzip')", "INSERT INTO $t VALUES (1)", "INSERT INTO $t VALUES (2)")

	// Undoing a commit by hand leaves its checksum file, and a hint that is too high.
	require.NoError(t, os.Remove(filepath.Join(metadata, "v3.gz.metadata.json")))
	require.FileExists(t, filepath.Join(metadata, ".v3.gz.metadata.json.crc"))
	d.sinter("INSERT INTO $t VALUES (3)", "ALTER TABLE $t UNSET TBLPROPERTIES ('write.metadata.compression-codec')")
	require.FileExists(t, filepath.Join(metadata, "v4.gz.metadata.json"))
	require.NoFileExists(t, filepath.Join(metadata, ".version-hint.text.crc"))
	require.Equal(t, [][]string{{"1"}, {"3"}}, d.agree(2))

	note := d.sinter("DROP TABLE $t").Message
	require.Contains(t, note, "no file was deleted")
	require.Empty(t, d.spark("SHOW TABLES IN $cat.$db").Rows)
	moved, err := filepath.Glob(filepath.Join(d.site.Warehouse, ".sinter-dropped", d.name+".t-*"))
	require.NoError(t, err)
	require.Len(t, moved, 1)
	require.NoError(t, os.Rename(moved[0], filepath.Dir(metadata)))
	d.agree(2)

	d.spark("CREATE NAMESPACE $cat.$db.inner", "CREATE TABLE $cat.$db.inner.t AS SELECT 7 AS id")
	d.sinter("INSERT INTO `$db.inner`.t VALUES (8)")
	require.Len(t, d.spark("SELECT * FROM $cat.$db.inner.t").Rows, 2)
}
