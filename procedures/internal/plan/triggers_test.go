package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/storage"
)

const mib = 1 << 20

func TestSizeClasses(t *testing.T) {
	for size, want := range map[int64]int{0: 0, mib - 1: 0, mib: 1, 4*mib - 1: 1, 4 * mib: 2, 16*mib - 1: 2, 16 * mib: 3, 256 * mib: 5} {
		require.Equal(t, want, sizeClass(size), "%d bytes", size)
	}
}

// A model is a table that a scheduler keeps, with file sizes in place of files.
type model struct {
	t                      *testing.T
	triggers               Thresholds
	version                int
	dataFiles, deleteFiles []*storage.File
	// everDeletes keeps the delete files that are gone too, so that the others keep their positions.
	everDeletes []*storage.File
	made        int
	rewritten   int64
}

func newModel(t *testing.T, version int, target int64) *model {
	triggers, err := ParseThresholds(nil, target)
	require.NoError(t, err)
	return &model{t: t, triggers: triggers, version: version}
}

func (m *model) file(kind storage.FileKind, p storage.Partition, size, rows int64) *storage.File {
	m.made++
	return &storage.File{Path: fmt.Sprint(m.made), Kind: kind, Partition: p, Size: size, Rows: rows}
}

func (m *model) append(p storage.Partition, size int64) {
	m.dataFiles = append(m.dataFiles, m.file(storage.DataFile, p, size, size/100+1))
}

func (m *model) delete(kind storage.FileKind, p storage.Partition, rows int64, dataFiles ...*storage.File) {
	d := m.file(kind, p, 500+rows, rows)
	m.deleteFiles = append(m.deleteFiles, d)
	for _, dataFile := range dataFiles {
		attach(dataFile, d, len(m.everDeletes))
	}
	m.everDeletes = append(m.everDeletes, d)
}

func (m *model) due(tier int) []Group {
	files := Files{Data: m.dataFiles, Deletes: m.deleteFiles, AllData: m.dataFiles, AllDeletes: m.everDeletes, FormatVersion: m.version}
	tiers := []Tier{Full, Major, Minor}
	return Tiers(files, m.triggers, tiers...)[tiers[tier]]
}

func (m *model) apply(g Group) {
	p := g.First().Partition
	for _, dataFile := range g.DataFiles {
		var deleted int64
		for _, d := range runs.Pick(m.everDeletes, dataFile.Deletes) {
			deleted += d.Rows / int64(d.DataFiles)
			d.DataFiles--
		}
		dataFile.Deletes = nil
		dataFile.PositionDeletes = nil
		switch g.Action {
		case MergeDeletes:
			m.delete(newDeleteMerge(Files{FormatVersion: m.version}).output, p, deleted, dataFile)
		case RewriteEach:
			m.rewritten += dataFile.Size
		}
	}
	for _, d := range g.DeleteFiles {
		require.Zero(m.t, d.DataFiles, "a delete file that is still needed")
	}
	m.deleteFiles = slices.DeleteFunc(m.deleteFiles, func(d *storage.File) bool { return slices.Contains(g.DeleteFiles, d) })
	if g.Action == Rewrite {
		m.dataFiles = without(m.dataFiles, []Group{g})
		m.rewritten += size(g.DataFiles)
		for left := size(g.DataFiles); left > 0; left -= g.TargetSize {
			m.append(p, min(left, g.TargetSize))
		}
	}
}

// settle runs what is due until nothing is. Only a merge can make more work, by
// filling the next size class.
func (m *model) settle() {
	for round, busy := 0, true; busy; round++ {
		require.Less(m.t, round, 8, "the triggers never clear")
		busy = false
		for tier := range 3 {
			for _, g := range m.due(tier) {
				m.apply(g)
				busy = true
			}
			if tier > 0 {
				require.Empty(m.t, m.due(tier), "tier %d left its trigger", tier)
			}
		}
	}
}

func TestWriteAmplification(t *testing.T) {
	for _, target := range []int64{128 * mib, 512 * mib, 0} {
		for _, c := range []struct {
			bytes  int64
			jitter float64
			most   float64
		}{
			{1e6, 0, 5}, {1e6, 0.2, 5}, {mib, 0, 5}, {8e6, 0.2, 5}, {50e6, 0.2, 5},
			// A merge that stays under 1 MiB is merged again.
			{100e3, 0.2, 6}, {10e3, 0.2, 21},
		} {
			m := newModel(t, 2, target)
			random := rand.New(rand.NewPCG(1, 2))
			var ingested int64
			most := 0
			for range 1000 {
				size := scale(c.bytes, 1+c.jitter*(2*random.Float64()-1))
				ingested += size
				m.append(storage.Partition{}, size)
				m.settle()
				small, _ := split(m.dataFiles, m.triggers.IsSmall)
				most = max(most, len(small))
			}
			factor := float64(m.rewritten) / float64(ingested)
			t.Logf("target %d MiB, appends of %d bytes ± %g: rewrote %.2f times, at most %d small files", target/mib, c.bytes, c.jitter, factor, most)
			require.Less(t, factor, c.most)
			require.LessOrEqual(t, most, 3*(sizeClass(m.triggers.Small)+1))
		}
	}
}

func TestDeleteFilesStayBounded(t *testing.T) {
	partitions := []storage.Partition{{Spec: 1, Name: "a"}, {Spec: 1, Name: "b"}}
	for seed := range uint64(8) {
		m := newModel(t, 2+int(seed%2), 64*mib)
		random := rand.New(rand.NewPCG(seed, 0))
		for range 400 {
			p := partitions[random.IntN(2)]
			m.append(p, 1+random.Int64N(1<<random.IntN(27)))
			some, _ := split(m.dataFiles, func(*storage.File) bool { return random.IntN(3) > 0 })
			local, _ := split(some, func(f *storage.File) bool { return f.Partition == p })
			switch rows := 1 + random.Int64N(2000); random.IntN(5) {
			case 0:
				m.delete(storage.EqualityDeletes, storage.Partition{}, rows, some...)
			case 1:
				m.delete(storage.EqualityDeletes, p, rows, local...)
			case 2:
				m.delete(storage.EqualityDeletes, p, rows)
			case 3:
				m.delete(storage.PositionDeletes, p, rows, local...)
			default:
				m.delete(storage.PositionDeletes, p, rows, local[:min(1, len(local))]...)
			}
			if random.IntN(3) > 0 {
				continue
			}
			m.settle()
			for _, dataFile := range m.dataFiles {
				require.LessOrEqual(t, runs.Set(dataFile.Deletes).Len(), DefaultCount)
			}
			dangling, _ := split(m.deleteFiles, func(d *storage.File) bool { return d.DataFiles == 0 })
			require.LessOrEqual(t, len(dangling), DefaultCount*(len(partitions)+1))
		}
	}
}
