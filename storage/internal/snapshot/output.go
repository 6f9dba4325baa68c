package snapshot

import (
	"context"
	"fmt"
	"slices"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
)

// A manifestKind is what the files of one manifest must have in common.
type manifestKind struct {
	spec    int
	deletes bool
}

func kindOf(m manifest.Manifest) manifestKind { return manifestKind{spec: m.Spec, deletes: m.Deletes} }

// An output writes entries of one kind to as many manifests as they fill. It holds little in memory.
type output struct {
	writer  *writer
	spec    *partition.Spec
	deletes bool
	// maxBytes is the size at which a manifest ends.
	maxBytes int64
	// background is for manifest.Writer.CompressInBackground.
	background int

	// partitionKey and orderClass are those of the last entry. See manifest.OrderClass.
	partitionKey, orderClass string

	open    []*unfinished // at most one for each order class
	written []manifest.Manifest
}

// An unfinished is a manifest that is being written.
type unfinished struct {
	*manifest.Writer
	orderClass string
	location   string
	file       fileio.Writer // nil until the first bytes are stored
}

// newOutput returns an output, whose method abort the caller must defer.
func (w *writer) newOutput(kind manifestKind) (*output, error) {
	spec, err := w.spec(kind.spec)
	if err != nil {
		return nil, err
	}
	return &output{writer: w, spec: spec, deletes: kind.deletes, maxBytes: w.policy.targetSize}, nil
}

// add appends an entry.
func (o *output) add(ctx context.Context, e manifest.Encoded, part partition.Tuple) error {
	m, err := o.manifestFor(part)
	if err != nil {
		return err
	}
	if err := m.Add(e, part); err != nil {
		return err
	}

	if m.Size() >= o.maxBytes {
		return o.finish(ctx, m)
	}
	const storeBytes = 1 << 20
	if ready := m.Take(storeBytes); ready != nil {
		return o.store(ctx, m, ready)
	}
	return nil
}

// manifestFor returns the open manifest that takes the files of a partition, which it starts if need be.
func (o *output) manifestFor(part partition.Tuple) (*unfinished, error) {
	if part.Key != o.partitionKey {
		o.partitionKey = part.Key
		o.orderClass = manifest.OrderClass(part.Values)
	}
	for _, m := range o.open {
		if m.orderClass == o.orderClass {
			return m, nil
		}
	}

	w := o.writer
	out, err := manifest.NewWriter(w.view.Metadata.Version(), w.view.Schema, o.spec, o.deletes, w.snapshotID)
	if err != nil {
		return nil, err
	}
	out.CompressInBackground(o.background)
	name := fmt.Sprintf("%s-m%d.avro", w.name, w.started.Add(1)-1)
	m := &unfinished{Writer: out, orderClass: o.orderClass, location: fileio.Join(w.dir, name)}
	o.open = append(o.open, m)
	return m, nil
}

// store appends bytes to a manifest's file.
func (o *output) store(ctx context.Context, m *unfinished, data []byte) error {
	if m.file == nil {
		file, err := o.writer.fs.Create(ctx, m.location)
		if err != nil {
			return err
		}
		m.file = file
	}
	_, err := m.file.Write(data)
	return err
}

func (o *output) finish(ctx context.Context, m *unfinished) error {
	rest, listed, err := m.Finish(m.location)
	if err != nil {
		return err
	}
	if err := o.store(ctx, m, rest); err != nil {
		return err
	}
	if err := m.file.Close(); err != nil {
		return err
	}
	o.open = slices.DeleteFunc(o.open, func(other *unfinished) bool { return other == m })
	o.written = append(o.written, listed)
	return nil
}

// flush finishes the open manifests, so that the next entry starts a new one.
func (o *output) flush(ctx context.Context) error {
	for len(o.open) > 0 {
		if err := o.finish(ctx, o.open[0]); err != nil {
			return err
		}
	}
	return nil
}

// abort releases the files of manifests that are not finished.
func (o *output) abort() {
	for _, m := range o.open {
		if m.file != nil {
			m.file.Abort()
		}
	}
}
