package manifest

import (
	"sync"

	"github.com/sinter/sinter/storage/internal/avro"
	"github.com/sinter/sinter/storage/internal/partition"
)

// Fields are known by their ids, and one that has none is passed over. But a file with
// no id at all is read by the names that the spec gives the fields. Java does the same.

// newestVersion is the highest format version that this package knows.
const newestVersion = 3

// entryIDs and listIDs map the names of the fields of a manifest and of a manifest list to their ids.
var (
	entryIDs = sync.OnceValue(func() map[string]int { return new(Encoder).entryLayout(newestVersion).idsByName() })
	listIDs  = sync.OnceValue(func() map[string]int { return listLayout(newestVersion, nil).idsByName() })
)

func (l *layout[T]) idsByName() map[string]int {
	s, _ := avro.Parse([]byte(l.schema("any"))) // Every file that we write has this schema.
	return s.IDsByName()
}

// identify gives ids to the fields of a file that has none, and reports whether it had to.
func identify(r *avro.Reader, ids func() map[string]int) bool {
	if r.Schema == nil || r.Schema.HasIDs() {
		return false
	}
	r.Schema = r.Schema.WithIDs(ids())
	return true
}

// partitionIDs maps the names of a spec's fields to their ids.
func partitionIDs(spec *partition.Spec) map[string]int {
	ids := make(map[string]int, len(spec.Fields))
	for _, f := range spec.Fields {
		ids[f.Name] = f.FieldID
	}
	return ids
}
