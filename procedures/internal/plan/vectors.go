package plan

import (
	"github.com/sinter/sinter/storage"
)

// Moves returns the deletion vectors that share a file with one that the groups replace. The
// commit gives each a file of its own, since Java's expiry would delete the shared one.
func Moves(groups []Group, deleteFiles []*storage.File) []Group {
	replaced := map[*storage.File]bool{}
	sharedPaths := map[string]bool{}
	for _, g := range groups {
		if g.Action == Skip {
			continue
		}
		for _, f := range g.Replaced() {
			if f.Kind == storage.DeletionVector {
				replaced[f] = true
				sharedPaths[f.Path] = true
			}
		}
	}

	moving, _ := split(deleteFiles, func(f *storage.File) bool { return sharedPaths[f.Path] && !replaced[f] })
	var moves []Group
	for _, files := range ByPartition(moving) {
		moves = append(moves, Group{
			Partition:   Name(files[0].Partition),
			Action:      MoveVectors,
			DeleteFiles: files,
			Outputs:     len(files),
			Reason:      "they share a file with a deletion vector that is replaced",
		})
	}
	return moves
}
