package snapshot

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/runs"
)

// Global is the scope of an equality delete that applies to every partition.
const Global = "*"

// Scope returns the key of the partition that a delete file applies to. It returns Global for
// an equality delete that was written without a partition, which applies to the whole table.
func (f *File) Scope() string {
	if f.Kind == Equality && f.Partition.Spec.Unpartitioned() {
		return Global
	}
	return f.Partition.Key
}

// KeyFields returns the ids of an equality-delete file's key columns, sorted and without repeats.
func (f *File) KeyFields() []int {
	return slices.Compact(slices.Sorted(slices.Values(f.Entry.EqualityIDs)))
}

// A matcher finds the delete files that apply to a data file, by the rules of the Iceberg spec.
// It never changes, and is safe for concurrent use.
type matcher struct {
	// deleteFiles are in an order in which those of one data file form few runs.
	deleteFiles []*File
	// byPath has the positions of the delete files that are known to name each data file.
	byPath map[string][]int
	// shared has, for each partition, the position-delete files that may name any of its data files, oldest first.
	shared map[string]runs.Run
	// byScope has the equality deletes, and equality their positions.
	byScope  map[string][]*equalityGroup
	equality runs.Run
}

// newMatcher returns a matcher for some delete files. named has the data files that some of them name.
func newMatcher(metadata table.Metadata, deleteFiles []*File, named map[*File]names) *matcher {
	m := &matcher{
		byPath:  map[string][]int{},
		shared:  map[string]runs.Run{},
		byScope: map[string][]*equalityGroup{},
	}
	var shared, equality []*File
	for _, d := range deleteFiles {
		paths, isNamed := named[d]
		switch {
		case d.Kind == Equality:
			equality = append(equality, d)
		case d.Target != "":
			m.byPath[d.Target] = append(m.byPath[d.Target], m.place(d).Start)
		case isNamed:
			at := m.place(d).Start
			for _, path := range paths {
				m.byPath[path.Value()] = append(m.byPath[path.Value()], at)
			}
		default:
			shared = append(shared, d)
		}
	}

	for _, files := range groupByAge(shared, (*File).Scope) {
		m.shared[files[0].Scope()] = m.place(files...)
	}

	m.equality.Start = len(m.deleteFiles)
	types := keyTypes{metadata: metadata}
	scopeAndKey := func(d *File) string { return fmt.Sprint(d.KeyFields(), d.Scope()) }
	for _, files := range groupByAge(equality, scopeAndKey) {
		scope := files[0].Scope()
		group := newEqualityGroup(files, m.place(files...).Start, types.of(files[0].KeyFields()))
		m.byScope[scope] = append(m.byScope[scope], group)
	}
	m.equality.End = len(m.deleteFiles)
	return m
}

// place appends delete files to the list, and returns their positions.
func (m *matcher) place(files ...*File) runs.Run {
	start := len(m.deleteFiles)
	m.deleteFiles = append(m.deleteFiles, files...)
	return runs.Run{Start: start, End: len(m.deleteFiles)}
}

// groupByAge divides files into those with the same key, and sorts each group from the oldest on.
func groupByAge(files []*File, key func(*File) string) [][]*File {
	var groups [][]*File
	positions := map[string]int{}
	for _, f := range files {
		k := key(f)
		i, ok := positions[k]
		if !ok {
			i = len(groups)
			positions[k] = i
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], f)
	}
	for _, group := range groups {
		slices.SortStableFunc(group, BySequence)
	}
	return groups
}

// BySequence orders files by their data sequence numbers.
func BySequence(a, b *File) int { return cmp.Compare(a.Sequence, b.Sequence) }

// olderThan counts the files, which are sorted by age, whose sequence number is below the given one.
func olderThan(files []*File, sequence int64) int {
	return sort.Search(len(files), func(i int) bool { return files[i].Sequence >= sequence })
}

// match returns the positions of the delete files that apply to a data file.
func (m *matcher) match(dataFile *File) runs.Set {
	vectors, files := m.matchPositions(dataFile)
	// A vector holds all of its data file's position deletes, and supersedes the files.
	if len(vectors) > 0 {
		files = vectors
	}
	return m.withEquality(files, dataFile)
}

// mayMatch is like match, but has the position-delete files that a vector supersedes too.
// They apply again if the vector is rolled back, which leaves the data file's manifest as it is.
func (m *matcher) mayMatch(dataFile *File) runs.Set {
	vectors, files := m.matchPositions(dataFile)
	return m.withEquality(append(files, vectors...), dataFile)
}

// withEquality returns some positions together with those of a data file's equality deletes.
func (m *matcher) withEquality(found []runs.Run, dataFile *File) runs.Set {
	for _, scope := range [...]string{dataFile.Partition.Key, Global} {
		for _, group := range m.byScope[scope] {
			found = group.appendMatches(found, dataFile)
		}
	}
	return runs.Of(found...)
}

// matchPositions returns the positions of a data file's vectors, and of its position-delete files.
func (m *matcher) matchPositions(dataFile *File) (vectors, files []runs.Run) {
	for _, i := range m.byPath[dataFile.Path] {
		d := m.deleteFiles[i]
		inScope := d.Target != "" || d.Partition.Key == dataFile.Partition.Key
		if d.Kind == Vector {
			vectors = append(vectors, runs.One(i))
		} else if inScope && d.Sequence >= dataFile.Sequence {
			files = append(files, runs.One(i))
		}
	}
	if shared, ok := m.shared[dataFile.Partition.Key]; ok {
		shared.Start += olderThan(m.deleteFiles[shared.Start:shared.End], dataFile.Sequence)
		files = append(files, shared)
	}
	return vectors, files
}

// checkVectors fails unless a data file has one deletion vector at most, which is not older than it.
func (m *matcher) checkVectors(dataFile *File) error {
	var vector *File
	for _, i := range m.byPath[dataFile.Path] {
		d := m.deleteFiles[i]
		if d.Kind != Vector {
			continue
		}
		if vector != nil {
			return fault.Errorf(fault.ErrDamaged,
				"%s has two deletion vectors, in %s and %s; roll the table back to before the second",
				dataFile.Path, vector.Path, d.Path)
		}
		if d.Sequence < dataFile.Sequence {
			return fault.Errorf(fault.ErrDamaged, "the deletion vector of %s is older than the file", dataFile.Path)
		}
		vector = d
	}
	return nil
}
