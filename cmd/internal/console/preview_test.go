package console

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

func TestRunTakesOnlyWhatThePreviewListed(t *testing.T) {
	s := newSite(t)
	v := s.logIn("root", "secret")
	s.sql("ALTER TABLE db.t CREATE TAG kept AS OF VERSION " + s.sql("SELECT snapshot_id FROM db.t.history ORDER BY made_current_at"))
	shown := v.until(previewPath+"expire&older_than=0&retain_last=1", "Expire 3 snapshots")
	s.sql("ALTER TABLE db.t DROP TAG kept")
	require.Contains(t, v.confirm(shown).text(), "Expired 3 snapshots")

	table, err := s.console.cfg.Catalog.Table(t.Context(), storage.Name{Namespace: "db", Table: "t"})
	require.NoError(t, err)
	plant := func(name string) string {
		file := filepath.Join(table.Metadata().Location(), name)
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
		require.NoError(t, os.WriteFile(file, []byte("stray"), 0o600))
		require.NoError(t, os.Chtimes(file, time.Time{}, time.Now().Add(-10*day)))
		return file
	}
	listed := plant("listed")
	shown = v.get(previewPath + "orphans")
	unlisted := []string{plant("copied with its old time"), plant(".sinter-trash/20200101T000000Z-7d-1a2b3c4d/in/due")}
	v.confirm(shown)
	require.NoFileExists(t, listed)
	for _, file := range unlisted {
		require.FileExists(t, file)
	}

	shown = v.get(previewPath + "orphans")
	s.console.listings.Purge()
	require.Contains(t, v.post("/run", shown.form()).text(), "preview it again")
}

func TestFormsStartFromAPolicyThatIsOff(t *testing.T) {
	s := newSite(t)
	v := s.logIn("root", "secret")
	s.sql("CALL enable_snapshot_expiration('db.t', older_than_days => 2555); CALL disable_snapshot_expiration('db.t')")
	for _, action := range []string{"enable_snapshot_expiration", "expire"} {
		require.Contains(t, v.get(previewPath+action).body, `value="2555"`, action)
	}
}

func TestLargeListingsDisplaceOlderOnes(t *testing.T) {
	c := newSite(t).console
	add := func(key string, rows int) {
		listed := procedures.NewPreview()
		for i := range rows {
			listed.Add("data file", strconv.Itoa(i))
		}
		c.listings.Add(key, listed)
		c.trimListings(10)
	}
	add("a", 5)
	add("b", 5)
	add("c", 1)
	require.Equal(t, []string{"b", "c"}, c.listings.Keys())
	add("d", 11)
	require.Equal(t, []string{"d"}, c.listings.Keys())
}
