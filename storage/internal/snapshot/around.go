package snapshot

import (
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
)

// Around selects the partitions in which the rows of some data files can turn up, in any snapshot:
// their own, and all those of other specs. The caller narrows it down by setting Files.
func Around(dataFiles []*File) Selection {
	var own PartitionSet
	for _, f := range dataFiles {
		own.Add(f.Partition)
	}
	if len(own.bySpec) != 1 {
		return Selection{} // Every spec is another one for some of the files.
	}
	return Selection{
		Partitions: func(t partition.Tuple) bool { return !own.AllOfSpec(t.Spec.ID) || own.Has(t) },
		Manifests:  func(m manifest.Manifest) bool { return !own.AllOfSpec(m.Spec) || own.MayBeIn(m) },
	}
}

// Paths returns the set of the paths of some files.
func Paths(files []*File) map[string]bool {
	paths := make(map[string]bool, len(files))
	for _, f := range files {
		paths[f.Path] = true
	}
	return paths
}

// Holding selects the data files that have the same paths as some others, from [Around] those.
func Holding(dataFiles []*File) Selection {
	paths := Paths(dataFiles)
	sel := Around(dataFiles)
	sel.Files = func(f *File) bool { return f.Kind == Data && paths[f.Path] }
	return sel
}

// VectorsOf selects the deletion vectors that name some paths, and no data file.
func VectorsOf(m table.Metadata, paths map[string]bool) Selection {
	return Selection{
		Window:  func(listed manifest.Manifest) bool { return listed.Deletes && m.Version() >= 3 },
		Files:   func(f *File) bool { return f.Kind == Vector && paths[f.Target] },
		Purpose: Reading,
	}
}
