package snapshot

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
)

// A lake is a scene with random files of all kinds, none of which is on disk.
type lake struct {
	*scene
	*rand.Rand
	keys map[string][2]int32 // the bounds of the key column, by path
}

const days = 4

func newLake(t *testing.T, seed uint64) *lake {
	l := &lake{scene: newScene(t, 3, dayColumn.Type), Rand: rand.New(rand.NewPCG(seed, 0)), keys: map[string][2]int32{}}
	l.apply(table.NewAddPartitionSpecUpdate(new(iceberg.NewPartitionSpecID(1)), false))
	return l
}

// partition returns that of a day, or for -1 the one of the spec without fields.
func (l *lake) partition(day int) partition.Tuple {
	specs, err := partition.Resolve(l.metadata)
	require.NoError(l.t, err)
	spec := specs[0]
	if day < 0 {
		spec = specs[1]
	}
	part, err := spec.Tuple(map[int]any{1000: day})
	require.NoError(l.t, err)
	return part
}

func (l *lake) file(content manifest.Content, part partition.Tuple, lower, upper int32, change func(*manifest.Entry)) *File {
	l.made++
	bound := func(v int32) map[int][]byte {
		return map[int][]byte{1: binary.LittleEndian.AppendUint32(nil, uint32(v))}
	}
	metrics := kernel.Metrics{NullCounts: map[int]int64{1: 0}, Lower: bound(lower), Upper: bound(upper)}
	e := newEntry(fmt.Sprint("/missing/", l.made), kernel.Output{Rows: 2, Size: 1, Metrics: metrics})
	e.Content = content
	if content == manifest.EqualityDeletes {
		e.EqualityIDs = []int{1}
	}
	if change != nil {
		change(e)
	}
	l.keys[e.Path] = [2]int32{lower, upper}
	return newFile(e, part)
}

func (l *lake) load(sel Selection) *View {
	v, err := NewReader(l.scene).Branch(l.t.Context(), l.metadata, table.MainBranch, sel)
	require.NoError(l.t, err)
	return v
}

func (l *lake) commit(v *View, edit Edit) {
	edit.Operation = table.OpOverwrite
	pending, err := v.Write(l.t.Context(), l.scene, edit)
	require.NoError(l.t, err)
	l.apply(pending.Updates...)
}

// change commits a few random files, and may remove a data file without its deletes.
func (l *lake) change() {
	v := l.load(Selection{})
	var edit Edit
	hasVector := map[string]bool{}
	for _, d := range v.Deletes {
		hasVector[d.Target] = hasVector[d.Target] || d.Kind == Vector
	}
	for range 1 + l.IntN(3) {
		part := l.partition(l.IntN(days))
		lower := l.Int32N(10)
		upper := lower + l.Int32N(4)
		var f *File
		switch kind := l.IntN(9); {
		case kind < 3 || len(v.DataFiles) == 0:
			f = l.file(manifest.Data, part, lower, upper, nil)
			if kind == 0 {
				f = f.At(l.Int64N(v.Sequence() + 1)) // as the output of a rewrite
			}
		case kind == 3:
			f = l.file(manifest.EqualityDeletes, part, lower, upper, nil)
		case kind == 4:
			f = l.file(manifest.EqualityDeletes, l.partition(-1), lower, upper, nil)
		case kind == 5:
			f = l.file(manifest.PositionDeletes, part, 0, 0, nil)
		default:
			target := v.DataFiles[l.IntN(len(v.DataFiles))]
			if l.IntN(4) > 0 {
				part = target.Partition
			}
			f = l.file(manifest.PositionDeletes, part, 0, 0, func(e *manifest.Entry) {
				e.ReferencedDataFile = &target.Path
				if kind == 6 && !hasVector[target.Path] {
					hasVector[target.Path] = true
					e.Format = manifest.Puffin
					e.ContentOffset = new(int64(0))
					e.ContentSize = new(int64(1))
				}
			})
		}
		edit.Add = append(edit.Add, f)
	}
	if len(v.DataFiles) > 0 && l.IntN(3) == 0 {
		edit.Remove = []*File{v.DataFiles[l.IntN(len(v.DataFiles))]}
	}
	l.commit(v, edit)
}

// applies is the spec's rule for one pair of files, with Java's exception for a delete file that names one data file.
func (l *lake) applies(whole *View, d, f *File) bool {
	switch d.Kind {
	case Vector:
		return d.Target == f.Path
	case Position:
		superseded := slices.ContainsFunc(whole.Deletes, func(o *File) bool { return o.Kind == Vector && o.Target == f.Path })
		inScope := d.Target == f.Path || d.Target == "" && d.Partition.Key == f.Partition.Key
		return inScope && d.Sequence >= f.Sequence && !superseded
	}
	a := l.keys[d.Path]
	b := l.keys[f.Path]
	inScope := d.Partition.Spec.Unpartitioned() || d.Partition.Key == f.Partition.Key
	return inScope && d.Sequence > f.Sequence && a[0] <= b[1] && b[0] <= a[1]
}

func paths(files []*File) (all []string) {
	for _, f := range files {
		all = append(all, f.Path)
	}
	return all
}

// requireRight compares a view with what all files of the table say. If exact is set,
// the view must also know of each delete file that no other data file needs.
func (l *lake) requireRight(v *View, exact bool) {
	whole := l.load(Selection{})
	for _, f := range v.DataFiles {
		want := slices.DeleteFunc(slices.Clone(whole.Deletes), func(d *File) bool { return !l.applies(whole, d, f) })
		require.ElementsMatch(l.t, paths(want), paths(runs.Pick(v.Deletes, v.DeleteSet(f))), "the deletes of %s", f.Path)
	}
	for _, d := range v.Deletes {
		needed := slices.ContainsFunc(whole.DataFiles, func(f *File) bool {
			return v.DataFile(f.Path) == nil && l.applies(whole, d, f)
		})
		// The view does not know whether a vector supersedes a position-delete file elsewhere.
		if needed || exact && d.Kind != Position {
			misplaced, err := v.Misplaced(l.t.Context(), d)
			require.NoError(l.t, err)
			require.Equal(l.t, needed, v.UsedElsewhere(d) || misplaced, "whether other data files need %s", d.Path)
		}
	}
}

func (l *lake) someSelection() Selection {
	day := l.IntN(days)
	part := l.partition(day)
	sel := Selection{
		Partitions: func(t partition.Tuple) bool { return t.Key == part.Key },
		Manifests:  func(m manifest.Manifest) bool { return m.Spec == 0 && m.Range(part.Spec, 0).MayHave(int32(day)) },
	}
	if l.IntN(3) == 0 {
		sel = Selection{}
	}
	switch l.IntN(3) {
	case 0:
		sel.Files = func(f *File) bool { return f.Path[len(f.Path)-1]%2 == 0 }
	case 1:
		sel.Window = func(m manifest.Manifest) bool { return m.Sequence%2 == 0 }
	}
	return sel
}

func TestAPartialViewAgreesWithTheWholeTable(t *testing.T) {
	for seed := range uint64(40) {
		l := newLake(t, seed)
		for range 10 {
			l.change()
		}
		var views []*View
		for range 4 {
			sel := l.someSelection()
			v := l.load(sel)
			l.requireRight(v, true)
			views = append(views, v)
			sel.Purpose = Reading
			l.requireRight(l.load(sel), false)
		}

		for range 3 {
			l.change()
			whole := l.load(Selection{})
			for _, v := range views {
				later, err := v.Advance(t.Context(), l.metadata)
				require.NoError(t, err)
				l.requireRight(later, false)
				remaining := slices.DeleteFunc(paths(v.DataFiles), func(path string) bool { return whole.DataFile(path) == nil })
				require.ElementsMatch(t, remaining, paths(later.DataFiles))
			}
		}
	}
}

func TestAViewReadsOnlyTheManifestsThatMatter(t *testing.T) {
	l := newLake(t, 0)
	for day := range days {
		l.append(2, day)
	}
	second := l.partition(1)
	l.forget()
	v := l.load(Selection{
		Partitions: func(t partition.Tuple) bool { return t.Key == second.Key },
		Manifests:  func(m manifest.Manifest) bool { return m.Range(second.Spec, 0).MayHave(int32(1)) },
	})
	require.Len(t, v.DataFiles, 2)
	require.Equal(t, []string{v.DataFiles[0].Manifest}, l.read)

	for _, step := range []struct{ day, reads int }{{1, 1}, {2, 0}, {1, 1}} {
		l.append(1, step.day)
		l.forget()
		later, err := v.Advance(t.Context(), l.metadata)
		require.NoError(t, err)
		require.Len(t, later.DataFiles, 2)
		require.Len(t, l.read, step.reads)
	}
}

func TestManyEqualityDeletesAreFewRuns(t *testing.T) {
	const upserts = 4 * mostCompared
	for name, keys := range map[string]func(l *lake, i int32) (lower, upper int32){
		"all overlap": func(*lake, int32) (int32, int32) { return 0, 100 },
		"rising":      func(_ *lake, i int32) (int32, int32) { return i, i + 2 },
		"single keys": func(l *lake, _ int32) (int32, int32) {
			key := l.Int32N(100)
			return key, key
		},
		"mixed": func(l *lake, _ int32) (int32, int32) {
			key := l.Int32N(100)
			return key, key + l.Int32N(60)
		},
	} {
		l := newLake(t, 1)
		var edit Edit
		part := l.partition(0)
		for i := range int32(upserts) {
			lower, upper := keys(l, i)
			for _, content := range []manifest.Content{manifest.Data, manifest.EqualityDeletes} {
				edit.Add = append(edit.Add, l.file(content, part, lower, upper, nil).At(int64(i)))
			}
		}
		l.commit(l.load(Selection{}), edit)

		v := l.load(Selection{})
		for _, f := range v.DataFiles {
			var want runs.Set
			for i, d := range v.Deletes {
				if l.applies(v, d, f) {
					want = want.With(runs.One(i))
				}
			}
			got := v.DeleteSet(f)
			require.Empty(t, want.Without(got), name)
			require.LessOrEqual(t, len(got), mostCompared, name)
			if name != "mixed" {
				require.Equal(t, want.Len(), got.Len(), name)
			}
			for _, r := range got {
				require.Greater(t, v.Deletes[r.Start].Sequence, f.Sequence, name)
			}
		}
	}
}
