//go:build interop

package interop

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func objects(list any) []object {
	var all []object
	for _, item := range list.([]any) {
		all = append(all, item.(object))
	}
	return all
}

// editFile changes a file in place, and removes Hadoop's checksum of it.
func (tb *table) editFile(path string, edit func([]byte) []byte) {
	tb.t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(tb.t, err)
	require.NoError(tb.t, os.WriteFile(path, edit(data), 0o666))
	require.NoError(tb.t, os.RemoveAll(filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".crc")))
}

func (tb *table) metadataFiles(pattern string) []string {
	tb.t.Helper()
	files, err := filepath.Glob(filepath.Join(tb.dir(), "metadata", pattern))
	require.NoError(tb.t, err)
	return files
}

// editMetadata changes the newest metadata file, which Sinter must not have read yet.
func (tb *table) editMetadata(edit func(m object)) {
	tb.t.Helper()
	tb.editFile(slices.Max(tb.metadataFiles("0*.metadata.json")), func(text []byte) []byte {
		var m object
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		require.NoError(tb.t, decoder.Decode(&m))
		edit(m)
		text, err := json.Marshal(m)
		require.NoError(tb.t, err)
		return text
	})
}

// asEarliestVersion leaves only what the first releases of Java wrote, and the id without which Spark fails.
func asEarliestVersion(tb *table) {
	manifests := map[string][]string{}
	for _, id := range tb.values("SELECT snapshot_id FROM $t.snapshots") {
		manifests[id] = tb.values("SELECT path FROM $t.all_manifests WHERE reference_snapshot_id = " + id)
	}
	tb.editMetadata(func(m object) {
		for _, key := range []string{
			"schemas", "current-schema-id", "partition-specs", "default-spec-id", "last-partition-id",
			"sort-orders", "default-sort-order-id", "refs", "statistics", "partition-statistics", "metadata-log",
		} {
			delete(m, key)
		}
		delete(m["schema"].(object), "schema-id")
		delete(objects(m["partition-spec"])[0], "field-id")
		for _, s := range objects(m["snapshots"]) {
			s["manifests"] = manifests[s["snapshot-id"].(json.Number).String()]
			delete(s, "manifest-list")
			delete(s, "summary")
			delete(s, "schema-id")
		}
	})
}

func withOddSpellings(tb *table) {
	tb.spark("ALTER TABLE $t WRITE ORDERED BY id DESC")
	tb.editMetadata(func(m object) {
		m["table-uuid"] = strings.ToUpper(m["table-uuid"].(string))
		m["next-row-id"] = 0
		m["refs"].(object)["main"].(object)["type"] = "BRANCH"
		objects(objects(m["schemas"])[0]["fields"])[0]["type"] = "LONG"
		partitionField := objects(objects(m["partition-specs"])[0]["fields"])[0]
		partitionField["transform"] = "IDENTITY"
		delete(partitionField, "field-id")
		objects(objects(m["sort-orders"])[1]["fields"])[0]["direction"] = "DESC"
		m["properties"] = object{
			"write.format.default": "PARQUET", "write.metadata.compression-codec": "GZIP", "gc.enabled": "TRUE",
			"commit.manifest-merge.enabled": "0", "commit.manifest.min-count-to-merge": "-1",
			"write.object-storage.enabled": "no",
		}
	})
}

func withoutFieldIDs(tb *table) {
	for _, path := range tb.metadataFiles("*.avro") {
		tb.editFile(path, func(data []byte) []byte {
			// The length stays, so the header is still valid.
			return regexp.MustCompile(`"(field|element)-id"`).ReplaceAll(data, []byte(`"$1-no"`))
		})
	}
}

// withForgottenSource leaves files in a spec whose source column no schema has.
func withForgottenSource(tb *table) {
	tb.spark("ALTER TABLE $t DROP PARTITION FIELD p", "ALTER TABLE $t DROP COLUMN p")
	tb.editMetadata(func(m object) {
		m["schemas"] = objects(m["schemas"])[1:]
		for _, s := range objects(m["snapshots"]) {
			delete(s, "schema-id")
		}
	})
}

func withClockAhead(tb *table) {
	tb.editMetadata(func(m object) {
		ahead := time.Now().Add(time.Hour).UnixMilli()
		m["last-updated-ms"] = ahead
		for _, key := range []string{"snapshots", "snapshot-log"} {
			list := objects(m[key])
			list[len(list)-1]["timestamp-ms"] = ahead
		}
	})
}

func TestMetadataThatOnlyJavaIsSureToRead(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name    string
		version int
		edit    func(*table)
	}{
		{"earliest version", 1, asEarliestVersion},
		{"odd spellings", 2, withOddSpellings},
		{"no field ids", 2, withoutFieldIDs},
		{"forgotten source", 2, withForgottenSource},
		{"clock ahead", 2, withClockAhead},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			tb := createTable(t, c.version, "(id bigint, p int) PARTITIONED BY (p)")
			tb.fill("id, CAST(id % 2 AS int)", 2, 4)
			c.edit(tb)
			j := tb.judge("id > 5")

			tb.age()
			tb.sinter(removeOrphans)
			j.sameRowsAfter("removing orphans")
			require.Equal(t, []string{"8"}, tb.sinter("SELECT COUNT(DISTINCT id) AS n FROM $t").Column("n"))
			tb.sinter(set("owner=me"))
			j.rewrite(call("rewrite_data_files", "options => map('rewrite-all', 'true')"))
			tb.sinter(call("rewrite_manifests"), expireAll)
			tb.age()
			tb.sinter(removeOrphans)
			j.sameRowsAfter("cleaning up")

			isOther := func(name string) bool { return !strings.HasSuffix(name, ".parquet") }
			require.Len(t, slices.DeleteFunc(tb.dataOnDisk(), isOther), len(tb.dataFiles()))
		})
	}
}
