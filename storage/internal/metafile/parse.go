package metafile

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go/table"
	"github.com/tidwall/gjson"
)

// byteOrderMark may begin a file that an editor has saved. Java skips it.
const byteOrderMark = "\ufeff"

// Parse returns the metadata in a file's text. It checks every snapshot as table.ParseMetadataBytes
// does, so one that is decoded later cannot turn out to be damaged.
func Parse(text []byte) (table.Metadata, error) {
	p, err := split(strings.TrimPrefix(string(text), byteOrderMark))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", table.ErrInvalidMetadata, err)
	}
	rest, err := p.abridge().parseAsJava()
	if err != nil {
		return nil, err
	}
	return newFile(rest, p)
}

// split cuts a metadata file into its parts.
func split(text string) (parts, error) {
	s := &scanner{text: text}
	p := parts{others: object{}}
	err := s.object(func(key string) (err error) {
		// Case is ignored because iceberg-go would take a key in another case for the history, too.
		switch {
		case strings.EqualFold(key, snapshotsKey):
			p.snapshots, err = scanList(s, scanSnapshot)
		case strings.EqualFold(key, logKey):
			p.log, err = scanList(s, scanLogEntry)
		default:
			var value json.RawMessage
			err = s.decode(&value)
			p.others[strings.Clone(key)] = value
		}
		if err != nil {
			return fmt.Errorf("in %.40q: %w", key, err)
		}
		return nil
	})
	if err != nil {
		return parts{}, err
	}
	return p, s.end()
}

// abridge returns the parts with just as much history as iceberg-go needs to check the
// others: the snapshots that refs point to, and the last entry of the log.
func (p parts) abridge() parts {
	current := gjson.ParseBytes(p.others["current-snapshot-id"])
	named := map[int64]bool{current.Int(): true}
	for _, ref := range gjson.ParseBytes(p.others["refs"]).ForEach {
		named[ref.Get("snapshot-id").Int()] = true
	}

	short := parts{others: p.others, log: p.log[lastIndex(p.log):]}
	for _, s := range p.snapshots {
		if named[s.id] {
			stub := fmt.Sprintf(`{"snapshot-id":%d,"timestamp-ms":%d}`, s.id, s.millis)
			short.snapshots = append(short.snapshots, snapshot{text: stub})
		}
	}
	return short
}

// lastIndex returns the index of a log's last entry, or 0 if it has none.
func lastIndex(log []table.SnapshotLogEntry) int { return max(len(log)-1, 0) }

// newFile joins parts with what iceberg-go has made of them. It makes the checks that
// iceberg-go could not, because it has not seen the whole history.
func newFile(rest table.Metadata, p parts) (table.Metadata, error) {
	f := &file{Metadata: rest, parts: p, byID: make(map[int64]int, len(p.snapshots)), size: p.encodedSize()}
	for i, s := range p.snapshots {
		if err := f.checkSnapshot(s); err != nil {
			return nil, fmt.Errorf("%w: %w", table.ErrInvalidMetadata, err)
		}
		f.byID[s.id] = i
	}

	for i := 1; i < len(p.log); i++ {
		if p.log[i].TimestampMs-p.log[i-1].TimestampMs < -toleratedSkew.Milliseconds() {
			return nil, fmt.Errorf("%w: the snapshot log goes back in time at snapshot %d",
				table.ErrInvalidMetadata, p.log[i].SnapshotID)
		}
	}
	return f, nil
}

// checkSnapshot checks a snapshot against the table, and against those in byID so far.
func (f *file) checkSnapshot(s snapshot) error {
	_, seen := f.byID[s.id]
	switch {
	case seen:
		return fmt.Errorf("snapshot %d is listed twice", s.id)
	case f.Version() >= 2 && s.sequence > f.LastSequenceNumber():
		return fmt.Errorf("snapshot %d has the sequence number %d, which is above the table's last, %d",
			s.id, s.sequence, f.LastSequenceNumber())
	case f.Version() >= 3 && s.firstRowID < 0:
		return fmt.Errorf("snapshot %d has the negative first-row-id %d", s.id, s.firstRowID)
	}
	return nil
}
