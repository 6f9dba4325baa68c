package safety

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
)

func TestExpiryPassesOverOnlyTheManifestsFromBeforeAFile(t *testing.T) {
	const oldManifests = 60
	hourAgo := time.Now().Add(-time.Hour)
	inPart := func(f *forge, part, name string) []forgedEntry {
		entries := f.entries(added, name)
		entries[0].part = part
		return entries
	}

	// In each case but the first, a second entry keeps the file, and only one of the three signs shows that.
	for name, c := range map[string]struct {
		// before lists the file again ahead of the entry that goes, and after does so later.
		before, after func(f *forge) forgedManifest
		fileIsOld     bool
		reads         int
	}{
		"no other entry": {reads: 1},
		"the same partition": {
			before: func(f *forge) forgedManifest { return f.dataManifest(inPart(f, "z", "x")) },
			reads:  2,
		},
		"another spec": {
			before: func(f *forge) forgedManifest {
				return f.manifest(iceberg.ManifestContentData, f.specs[1], f.entries(added, "x"))
			},
			reads: 2,
		},
		"a later commit": {
			after: func(f *forge) forgedManifest { return f.dataManifest(inPart(f, "b", "x")) },
			reads: 2,
		},
		"a file as old as the manifests": {
			before:    func(f *forge) forgedManifest { return f.dataManifest(inPart(f, "b", "x")) },
			fileIsOld: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newForge(t)
			var kept []forgedManifest
			for i := range oldManifests {
				kept = append(kept, f.dataManifest(inPart(f, "a", fmt.Sprint(i))))
			}
			if c.before != nil {
				kept = append(kept, c.before(f))
			}
			f.commit(kept...)
			f.commit(append(kept, f.dataManifest(inPart(f, "z", "x")))...)
			if c.after != nil {
				kept = append(kept, c.after(f))
			}
			f.commit(kept...)

			file := f.Litter(f.dir, "data", "x")
			require.NoError(t, os.Chtimes(file, time.Now(), time.Now()))
			if c.fileIsOld {
				require.NoError(t, os.Chtimes(file, hourAgo, hourAgo))
			}
			for _, m := range kept {
				require.NoError(t, os.Chtimes(m.FilePath(), hourAgo, hourAgo))
			}

			ctx, opened := watch(intercept.Open)
			_, err := expire.run(ctx, f.Table)
			require.NoError(t, err)
			if c.before == nil && c.after == nil {
				require.NoFileExists(t, file)
			} else {
				require.FileExists(t, file)
			}
			if !c.fileIsOld {
				isOther := func(path string) bool { return !strings.HasPrefix(filepath.Base(path), "manifest-") }
				require.Len(t, slices.Compact(slices.DeleteFunc(opened(), isOther)), c.reads)
			}
		})
	}
}
