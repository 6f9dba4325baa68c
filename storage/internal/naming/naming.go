// Package naming names and creates the data and delete files of a table.
package naming

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/partition"
)

// DataDir returns the directory of a table's data and delete files.
func DataDir(m table.Metadata) string {
	props := m.Properties()
	dir := props.Get("write.folder-storage.path", fileio.Join(m.Location(), "data"))
	if strings.EqualFold(props[hashedKey], "true") {
		dir = props.Get(hashedDataPathKey, dir)
	}
	return props.Get(table.WriteDataPathKey, dir)
}

// DataOptions returns how the table's data files of a schema are to be encoded.
func DataOptions(m table.Metadata, schema *iceberg.Schema) (kernel.Options, error) {
	var sorted []int
	for _, f := range m.SortOrder().Fields() {
		if f.Transform.PreservesOrder() {
			sorted = append(sorted, f.SourceID())
		}
	}
	return kernel.DataOptions(m.Properties(), schema, sorted)
}

// A Namer creates files with unique names. It is safe for concurrent use.
type Namer struct {
	fs     fileio.FS
	locate locator
	err    error // what is wrong with the table's properties
	prefix string
	count  atomic.Int64
}

// NewNamer returns a namer of files like data/PARTITION/PREFIX-UUID-00001.parquet.
func NewNamer(fs fileio.FS, m table.Metadata, prefix string) *Namer {
	locate, err := newLocator(m)
	return &Namer{fs: fs, locate: locate, err: err, prefix: prefix + "-" + uuid.NewString()}
}

// Create starts the next file, in a partition's directory.
func (n *Namer) Create(ctx context.Context, part partition.Tuple, suffix string) (string, fileio.Writer, error) {
	if n.err != nil {
		return "", nil, n.err
	}
	location := n.locate(part.Dir(), fmt.Sprintf("%s-%05d%s", n.prefix, n.count.Add(1), suffix))
	w, err := n.fs.Create(ctx, location)
	return location, w, err
}
