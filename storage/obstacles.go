package storage

import (
	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/storage/internal/rewrite"
)

// KeepAvro gives the snapshot's Avro files an Obstacle, and so the data files that they delete from.
// With an empty one it keeps none. Either way it sets the obstacles of all files anew.
func (s *Snapshot) KeepAvro(obstacle string) {
	markObstacles(s.rewriter.Planned, s.dataFiles, s.deleteFiles, obstacle)
}

// markObstacles sets the Obstacle and the ForeignFormat of all of a snapshot's files. keepAvro may be empty.
func markObstacles(state *rewrite.LiveFiles, dataFiles, deleteFiles []*File, keepAvro string) {
	var blocked, encrypted runs.Set
	for i, d := range deleteFiles {
		d.markOwnObstacle(keepAvro)
		if d.Obstacle != "" {
			blocked = blocked.With(runs.One(i))
		}
		if d.file.Encrypted() {
			encrypted = encrypted.With(runs.One(i))
		}
	}

	for _, f := range dataFiles {
		f.markOwnObstacle(keepAvro)
		deletes := runs.Set(f.Deletes)
		if i, found := deletes.FirstIn(blocked); found && f.Obstacle == "" {
			f.Obstacle = "subject to deletes that are " + deleteFiles[i].Obstacle
			f.ForeignFormat = true
		}
		if _, found := deletes.FirstIn(encrypted); found {
			f.ForeignFormat = false
		}
		if state.DataFile(f.Path) == nil {
			f.Obstacle = "listed more than once in the snapshot"
			f.ForeignFormat = false
		}
	}
}

// markOwnObstacle judges a file without regard to any other.
func (f *File) markOwnObstacle(keepAvro string) {
	f.Obstacle = f.file.Unreadable()
	if keepAvro != "" && f.Format == Avro && !f.file.Encrypted() {
		f.Obstacle = keepAvro
	}
	f.ForeignFormat = f.Obstacle != "" && !f.file.Encrypted()
}
