package statistics

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"sync"

	"github.com/apache/datasketches-go/theta"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/puffin"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/nested"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// The properties of a sketch. storage describes the last two.
const (
	distinctKey    = "ndv"
	RemovedRowsKey = "sinter.removed-rows"
	UUIDBytesKey   = "sinter.uuid-bytes"
)

// A SketchRequest says what a snapshot's Puffin file is to hold. storage.SketchRequest describes it.
type SketchRequest struct {
	Snapshot    int64
	Fields      []int
	Earlier     *table.StatisticsFile
	Unchanged   []int
	AddedBy     []int64
	RemovedRows int64
	Yield       bool
}

// A Sketching is a plan to write a snapshot's Puffin file.
type Sketching struct {
	// Files and Bytes count the data files to read.
	Files int
	Bytes int64
	// OtherBlobs has the type of each blob that is taken over from the earlier file, and is no sketch.
	OtherBlobs []string
	// Unusable is why the earlier file cannot be used, or nil. Then all rows are read.
	Unusable error

	request SketchRequest
	table   *loaded.Table // at the snapshot, with only the data files to read
	columns []column
	rows    int64
	kept    []blob
	earlier map[int]theta.Sketch // those to merge, by field id
}

// Sketchable reports whether a sketch can be made of a type's values.
func Sketchable(typ iceberg.Type) bool {
	switch typ.(type) {
	case iceberg.NestedType, iceberg.VariantType, iceberg.GeometryType, iceberg.GeographyType:
		return false
	}
	return true
}

// PlanSketching reads the earlier file, and finds the data files to read.
func PlanSketching(ctx context.Context, t *loaded.Table, r SketchRequest) (*Sketching, error) {
	if err := catalog.CheckUnencrypted(t.Name(), t.Metadata()); err != nil {
		return nil, err
	}
	past, err := t.At(r.Snapshot)
	if err != nil {
		return nil, err
	}
	s := &Sketching{request: r, table: past}

	err = s.takeOver(ctx)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fault.ErrDamaged) {
		s.Unusable = err
		s.request = SketchRequest{Snapshot: r.Snapshot, Fields: slices.Concat(r.Fields, r.Unchanged), Yield: r.Yield}
	} else if err != nil {
		return nil, err
	}

	if len(s.request.Fields) == 0 {
		return s, nil
	}
	if err := s.findColumns(); err != nil {
		return nil, err
	}
	if len(s.request.AddedBy) > 0 {
		s.table = past.AddedBy(s.request.AddedBy)
	}
	return s, s.countFiles(ctx)
}

// takeOver takes from the earlier file the blobs that stay as they are, and the sketches to merge.
func (s *Sketching) takeOver(ctx context.Context) error {
	r := s.request
	if r.Earlier == nil {
		return nil
	}
	blobs, err := readBlobs(ctx, s.table.State.Files, *r.Earlier, s.table.Budget.Spare())
	if err != nil {
		return err
	}

	sketches := map[int]blob{}
	for _, b := range blobs {
		if id, ok := b.sketched(); ok {
			sketches[id] = b
			continue
		}
		s.kept = append(s.kept, b)
		s.OtherBlobs = append(s.OtherBlobs, string(b.Type))
	}

	needed := r.Unchanged
	if len(r.AddedBy) > 0 {
		needed = slices.Concat(r.Fields, r.Unchanged)
	}
	earlier := map[int]theta.Sketch{}
	for _, id := range needed {
		sketch, err := decodeSketch(sketches[id].data)
		if err != nil {
			return fault.Errorf(fault.ErrDamaged,
				"%s has no usable sketch of the column with id %d: %w", r.Earlier.StatisticsPath, id, err)
		}
		earlier[id] = sketch
	}
	s.earlier = earlier
	for _, id := range r.Unchanged {
		s.kept = append(s.kept, sketches[id])
	}
	return nil
}

func decodeSketch(data []byte) (_ *theta.CompactSketch, err error) {
	defer fault.Recover(&err) // The library trusts a sketch's header.
	return theta.Decode(data, theta.DefaultSeed)
}

func (s *Sketching) findColumns() error {
	fields := s.table.Schema.Fields()
	for _, id := range s.request.Fields {
		path, positions := nested.Path(fields, id)
		if path == nil || !Sketchable(path[len(path)-1].Type) {
			return fault.Errorf(fault.ErrInvalid, "snapshot %d of %s has no column with id %d that can be sketched",
				s.request.Snapshot, s.table.Name(), id)
		}
		s.columns = append(s.columns, column{field: path[len(path)-1], topLevel: path[0].ID, inside: positions[1:]})
	}
	return nil
}

// countFiles counts the data files to read, and refuses one that cannot be.
func (s *Sketching) countFiles(ctx context.Context) error {
	specs, err := s.table.Specs()
	if err != nil {
		return err
	}
	manifests, err := s.table.Manifests(ctx)
	if err != nil {
		return err
	}

	var mu sync.Mutex
	count := func(f *snapshot.File) error {
		if !s.table.HasFile(f) {
			return nil
		}
		if why := f.Unreadable(); why != "" {
			return fault.Errorf(fault.ErrUnsupported, "%s is %s, so compute the statistics in Spark", f.Path, why)
		}
		mu.Lock()
		defer mu.Unlock()
		s.Files++
		s.Bytes += f.Size
		s.rows += f.Rows
		return nil
	}
	return snapshot.Each(ctx, manifests, func(ctx context.Context, _ int, m manifest.Manifest) error {
		if m.Deletes || !s.table.HasManifest(m) {
			return nil
		}
		return snapshot.Scan(ctx, s.table.State.Files, specs, m, count)
	})
}

// Run writes the file and commits it. It returns the file's location, or "" if it has yielded to another writer's.
func (s *Sketching) Run(ctx context.Context) (string, error) {
	sketches, err := s.sketchColumns(ctx)
	if err != nil {
		return "", err
	}
	var blobs []blob
	for i, c := range s.columns {
		b, err := s.blobOf(c, sketches[i])
		if err != nil {
			return "", err
		}
		blobs = append(blobs, b)
	}

	id := s.request.Snapshot
	staging := fileio.NewStaging(s.table.State.Files)
	defer staging.Sweep(ctx)
	location := fileio.Join(catalog.MetadataDir(s.table.Metadata()), fmt.Sprintf("%d-%s.stats", id, uuid.NewString()))
	entry, err := writeBlobs(ctx, staging, location, append(blobs, s.kept...))
	if err != nil {
		return "", err
	}

	planned, _ := puffinFileOf(s.table.Metadata(), id)
	committed, err := register(ctx, s.table, id, staging, func(m table.Metadata) table.Update {
		if now, _ := puffinFileOf(m, id); s.request.Yield && now.StatisticsPath != planned.StatisticsPath {
			return nil
		}
		return setStatistics(entry, id, m.CurrentSchema())
	})
	if !committed {
		return "", err
	}
	return location, nil
}

func (s *Sketching) blobOf(c column, sketch *theta.CompactSketch) (blob, error) {
	data, err := sketch.MarshalBinary()
	if err != nil {
		return blob{}, err
	}
	properties := map[string]string{distinctKey: strconv.FormatInt(int64(sketch.Estimate()), 10)}
	if removed := s.request.RemovedRows; removed > 0 {
		properties[RemovedRowsKey] = strconv.FormatInt(removed, 10)
	}
	if _, isUUID := c.field.Type.(iceberg.UUIDType); isUUID {
		properties[UUIDBytesKey] = "true"
	}
	about := puffin.BlobMetadataInput{
		Type:           puffin.BlobTypeDataSketchesTheta,
		SnapshotID:     s.request.Snapshot,
		SequenceNumber: s.table.Past.SequenceNumber,
		Fields:         []int32{int32(c.field.ID)},
		Properties:     properties,
	}
	return blob{BlobMetadataInput: about, data: data}, nil
}
