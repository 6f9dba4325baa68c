package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/internal/nested"
	"github.com/sinter/sinter/storage"
)

const (
	// A sketch cannot forget a value. So all rows are read again once more than
	// one in removedShare has been removed, or at once in a table of up to smallTableBytes.
	removedShare    = 10
	smallTableBytes = 128 << 20

	// Each refresh is a commit and a file. So one that nobody asked for waits until one
	// row in changedShare has changed, or the statistics are refreshInterval old.
	changedShare    = 10
	refreshInterval = time.Hour
)

// A Lag is how far some statistics are behind the current snapshot.
type Lag struct {
	// Stale says that the statistics do not describe the current snapshot, and can be refreshed.
	Stale bool
	// SameRows says that they are stale although no row has changed, as after a rewrite by Spark.
	SameRows bool
	// Reason says how they are refreshed, or else why they are not.
	Reason string
	// Snapshot is the id of the one that has them.
	Snapshot int64
	// Due is when a refresh is worth it although nobody has asked. Zero is at once.
	Due time.Time
}

// Sketched returns the id of the column of which a blob is a sketch, if it is one.
func Sketched(b table.BlobMetadata) (id int, ok bool) {
	if b.Type != table.BlobTypeApacheDatasketchesThetaV1 || len(b.Fields) != 1 {
		return 0, false
	}
	return int(b.Fields[0]), true
}

// SketchedFields returns the ids of those columns of a schema that have a sketch in a file.
func SketchedFields(f table.StatisticsFile, schema *iceberg.Schema) []int {
	var ids []int
	for _, b := range f.BlobMetadata {
		id, isSketch := Sketched(b)
		if isSketch && typeIn(schema, id) != nil && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// CountsLag says how stale a table's partition statistics are. It returns nil if it has none.
func CountsLag(m table.Metadata) *Lag {
	owners := map[int64]bool{}
	var lag *Lag
	for f := range m.PartitionStatistics() {
		owners[f.SnapshotID] = true
		lag = &Lag{Snapshot: f.SnapshotID}
	}
	if lag == nil || m.CurrentSnapshot() == nil {
		return nil
	}

	owner, later := nearest(m, func(id int64) bool { return owners[id] })
	switch {
	case owner == nil:
		lag.Stale = true
		lag.Reason = "no ancestor of the current snapshot has the partition statistics"
	case len(later) == 0:
		return &Lag{Snapshot: owner.SnapshotID, Reason: upToDate}
	default:
		lag.Stale = true
		lag.Snapshot = owner.SnapshotID
		lag.Reason = fmt.Sprintf("the partition statistics are %s behind", Count(len(later), "snapshot"))
		changed := changesIn(m, later)
		lag.SameRows = len(changed.snapshots) == 0
		lag.Due = changed.due(m, owner)
	}
	return lag
}

const upToDate = "the statistics describe the current snapshot"

// SketchesLag says how stale a table's sketches are, and what would refresh them. The lag is nil if it has none.
//
// They are stale as soon as the current snapshot lacks them, because Spark looks at no other.
func SketchesLag(m table.Metadata) (*Lag, storage.SketchRequest) {
	files := map[int64]table.StatisticsFile{}
	for f := range m.Statistics() {
		files[f.SnapshotID] = f
	}
	head := m.CurrentSnapshot()
	if len(files) == 0 || head == nil {
		return nil, storage.SketchRequest{}
	}

	owner, later := nearest(m, func(id int64) bool { return files[id].StatisticsPath != "" })
	earlier := slices.MaxFunc(slices.Collect(m.Statistics()), bySequence)
	if owner != nil {
		earlier = files[owner.SnapshotID]
	}
	lag := &Lag{Snapshot: earlier.SnapshotID}
	request := storage.SketchRequest{Snapshot: head.SnapshotID, Earlier: &earlier, Yield: true}
	columns := schemaOf(m, head).Fields()
	request.Fields = slices.DeleteFunc(SketchedFields(earlier, m.CurrentSchema()), func(id int) bool {
		path, _ := nested.Path(columns, id)
		return path == nil || !storage.Sketchable(path[len(path)-1].Type)
	})
	if len(request.Fields) == 0 {
		lag.Reason = "the statistics have no sketch of a column, and Sinter computes no other kind"
		return lag, request
	}
	if owner == nil {
		lag.Stale = true
		lag.Reason = "no ancestor of the current snapshot has the statistics, so all rows are read"
		return lag, request
	}

	changed := changesIn(m, slices.Concat(later, sinceSources(m, owner, earlier)))
	// Spark's planner fails on the sketch of a column that has been dropped.
	isOfDropped := func(b table.BlobMetadata) bool {
		id, isSketch := Sketched(b)
		return isSketch && typeIn(m.CurrentSchema(), id) == nil
	}
	if len(later) == 0 && len(changed.snapshots) == 0 && !slices.ContainsFunc(earlier.BlobMetadata, isOfDropped) {
		lag.Reason = upToDate
		return lag, request
	}
	lag.Stale = true
	lag.SameRows = len(changed.snapshots) == 0
	lag.Due = changed.due(m, owner)
	lag.Reason = narrow(&request, m, changed)
	return lag, request
}

// narrow has a request to read all rows read as few as will do, and says why.
func narrow(request *storage.SketchRequest, m table.Metadata, changed changes) (reason string) {
	if len(changed.snapshots) == 0 {
		request.Unchanged = request.Fields
		request.Fields = nil
		return "no row has changed since the statistics, so they are only handed on"
	}

	removed := changed.removed
	for _, b := range request.Earlier.BlobMetadata {
		id, isSketch := Sketched(b)
		if !isSketch || !slices.Contains(request.Fields, id) {
			continue
		}
		if !hashesAlike(m, b) {
			name, _ := m.CurrentSchema().FindColumnName(id)
			return fmt.Sprintf("the sketch of %s may be of another type's values, so all rows are read", name)
		}
		before, _ := strconv.ParseInt(b.Properties[storage.RemovedRowsKey], 10, 64) // Most lack it.
		removed = max(removed, changed.removed+before)
	}

	head := m.CurrentSnapshot()
	isSmall := count(head, "total-files-size") <= smallTableBytes
	switch {
	case changed.uncounted:
		return "a snapshot since the statistics does not say what it removed, so all rows are read"
	case removed > count(head, "total-records")/removedShare, removed > 0 && isSmall:
		return Count(removed, "row") + " may have changed or gone since the statistics, so all rows are read"
	}
	request.AddedBy = changed.snapshots
	request.RemovedRows = removed
	return fmt.Sprintf("the files of %s are added to the statistics", Count(len(changed.snapshots), "later snapshot"))
}

// hashesAlike reports whether a sketch has hashed its column's values as one of the current snapshot would.
// A type that is widened, as from int to long, gives the same value another hash.
func hashesAlike(m table.Metadata, sketch table.BlobMetadata) bool {
	id, _ := Sketched(sketch)
	now := typeIn(schemaOf(m, m.CurrentSnapshot()), id)
	if _, isUUID := now.(iceberg.UUIDType); isUUID {
		return sketch.Properties[storage.UUIDBytesKey] != ""
	}

	possible := m.Schemas()
	if source := m.SnapshotByID(sketch.SnapshotID); source != nil && source.SchemaID != nil {
		possible = []*iceberg.Schema{schemaOf(m, source)}
	}
	return !slices.ContainsFunc(possible, func(schema *iceberg.Schema) bool {
		then := typeIn(schema, id)
		return then != nil && !then.Equals(now)
	})
}

// schemaOf returns a snapshot's schema, or the current one if that is not known.
func schemaOf(m table.Metadata, s *table.Snapshot) *iceberg.Schema {
	for _, schema := range m.Schemas() {
		if s.SchemaID != nil && schema.ID == *s.SchemaID {
			return schema
		}
	}
	return m.CurrentSchema()
}

// typeIn returns a field's type, or nil if the schema lacks the field.
func typeIn(schema *iceberg.Schema, id int) iceberg.Type {
	f, _ := schema.FindFieldByID(id)
	return f.Type
}

// bySequence orders statistics files by how late their blobs were computed.
func bySequence(a, b table.StatisticsFile) int {
	latest := func(f table.StatisticsFile) int64 {
		sequence := int64(math.MinInt64)
		for _, blob := range f.BlobMetadata {
			sequence = max(sequence, blob.SequenceNumber)
		}
		return sequence
	}
	return cmp.Compare(latest(a), latest(b))
}

// nearest returns the first that matches of the current snapshot and its ancestors, or nil.
// later has the snapshots after that one, newest first.
func nearest(m table.Metadata, matches func(id int64) bool) (found *table.Snapshot, later []*table.Snapshot) {
	for s := range history.Ancestors(m, m.CurrentSnapshot()) {
		if matches(s.SnapshotID) {
			return s, later
		}
		later = append(later, s)
	}
	return nil, nil
}

// sinceSources returns a file's owner and its ancestors, as far as they are later than a snapshot from which one
// of the file's sketches was computed. Trino hands a sketch on to a new file even if rows have changed.
func sinceSources(m table.Metadata, owner *table.Snapshot, f table.StatisticsFile) []*table.Snapshot {
	sources := map[int64]bool{}
	for _, b := range f.BlobMetadata {
		if _, isSketch := Sketched(b); isSketch && m.SnapshotByID(b.SnapshotID) != nil {
			sources[b.SnapshotID] = true
		}
	}

	var passed, later []*table.Snapshot
	for s := range history.Ancestors(m, owner) {
		if len(sources) == 0 {
			break
		}
		if sources[s.SnapshotID] {
			delete(sources, s.SnapshotID)
			later = passed
		}
		passed = append(passed, s)
	}
	return later
}

// changes are what some consecutive snapshots have done to the rows, by their summaries.
type changes struct {
	// snapshots has the ids of the first that changed a row, and of all after it.
	snapshots      []int64
	added, removed int64
	// uncounted says that one of them may have removed rows, but does not count them.
	uncounted bool
}

// changesIn adds up some snapshots, of which the newest is the first.
func changesIn(m table.Metadata, snapshots []*table.Snapshot) changes {
	paths := map[int64]string{}
	for f := range m.Statistics() {
		paths[f.SnapshotID] = f.StatisticsPath
	}

	var c changes
	for _, s := range slices.Backward(snapshots) {
		var operation table.Operation
		if s.Summary != nil {
			operation = s.Summary.Operation
		}
		// A minor compaction may commit as a delete. It then shows by sharing its parent's statistics.
		path := paths[s.SnapshotID]
		shares := path != "" && s.ParentSnapshotID != nil && path == paths[*s.ParentSnapshotID]
		keepsRows := operation == table.OpReplace || shares
		if !keepsRows || len(c.snapshots) > 0 {
			c.snapshots = append(c.snapshots, s.SnapshotID)
		}
		if keepsRows {
			continue
		}

		c.added += count(s, "added-records")
		if operation == table.OpAppend {
			continue
		}
		// A deletion vector repeats the positions of the one that it replaces. A key is taken for one row.
		positions := max(count(s, "added-position-deletes")-count(s, "removed-position-deletes"), 0)
		c.removed += count(s, "deleted-records") + positions + count(s, "added-equality-deletes")
		c.uncounted = c.uncounted || history.Summary(s, "total-records") == ""
	}
	return c
}

// due returns when it is worth refreshing the statistics that the changes have outdated. Zero is at once.
func (c changes) due(m table.Metadata, owner *table.Snapshot) time.Time {
	if c.added+c.removed >= count(m.CurrentSnapshot(), "total-records")/changedShare {
		return time.Time{}
	}
	return time.UnixMilli(owner.TimestampMs).Add(refreshInterval)
}

// count returns a number from a snapshot's summary, or 0.
func count(s *table.Snapshot, key string) int64 {
	n, _ := strconv.ParseInt(history.Summary(s, key), 10, 64)
	return max(n, 0)
}
