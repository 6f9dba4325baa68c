package metafile

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go/table"
)

// toleratedSkew is how far Java and iceberg-go let a table's times go back, since writers' clocks differ.
const toleratedSkew = time.Minute

// A lead is how far a table's times are ahead of our clock, because another writer's is.
//
// Neither Java nor iceberg-go loads a file whose times go back too far, and
// iceberg-go stamps an update by our clock. So it is shown the table's times less the lead,
// and the lead is added again to what it returns. The zero lead changes nothing.
type lead struct {
	millis int64
	stamp  int64 // the time that the update gets instead of our clock's
}

// leadOver returns the lead of a table for an update with an effect.
func (f *file) leadOver(now time.Time, e effect) lead {
	latest := f.LastUpdatedMillis()
	for _, entry := range f.log[lastIndex(f.log):] {
		latest = max(latest, entry.TimestampMs)
	}
	for entry := range f.PreviousFiles() {
		latest = max(latest, entry.TimestampMs)
	}
	if latest <= now.Add(toleratedSkew).UnixMilli() {
		return lead{}
	}

	// A new snapshot brings its own time, which the log must repeat. Any other version gets a later
	// time than the last, by which a rollback is told from the commit before it.
	if len(e.added) == 0 {
		latest++
	}
	return lead{millis: latest - now.UnixMilli(), stamp: latest}
}

// takeFrom moves an excerpt's times back.
func (l lead) takeFrom(e *excerpt) {
	if l.millis == 0 {
		return
	}
	e.updated -= l.millis
	e.log = slices.Clone(e.log)
	for i := range e.log {
		e.log[i].TimestampMs -= l.millis
	}
	for i := range e.previous {
		e.previous[i].TimestampMs -= l.millis
	}
}

// addTo puts the times of an updated excerpt right. rest is what iceberg-go has returned, and next its parts.
func (l lead) addTo(next parts, rest table.Metadata) (err error) {
	// An old time comes back to what it was, our clock's becomes the stamp, and a later one stays.
	restore := func(millis int64) int64 { return min(millis+l.millis, max(millis, l.stamp)) }

	next.others["last-updated-ms"] = strconv.AppendInt(nil, restore(rest.LastUpdatedMillis()), 10)
	for i := range next.log {
		next.log[i].TimestampMs = restore(next.log[i].TimestampMs)
	}
	previous := []table.MetadataLogEntry{}
	for entry := range rest.PreviousFiles() {
		entry.TimestampMs = restore(entry.TimestampMs)
		previous = append(previous, entry)
	}
	next.others["metadata-log"], err = json.Marshal(previous)
	if err != nil {
		return fmt.Errorf("encode the metadata log: %w", err)
	}
	return nil
}
