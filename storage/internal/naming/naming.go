// Package naming says where a table's new data files and delete files go, and creates them.
//
// The paths are those that Java would choose: below the table's data directory, in a
// directory for each partition and, if the table asks for it, behind a hash of the name.
package naming

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/partition"
)

// DataDir returns the directory of a table's data files and delete files. Of the properties
// that can set it, write.data.path wins over the two older ones.
func DataDir(m table.Metadata) string {
	props := m.Properties()
	dir := props.Get("write.folder-storage.path", fileio.Join(m.Location(), "data"))
	if hashesPaths(m) {
		dir = props.Get(hashedDataPathKey, dir)
	}
	return props.Get(table.WriteDataPathKey, dir)
}

// DataOptions returns how the table's data files of a schema are to be encoded.
func DataOptions(m table.Metadata, schema *iceberg.Schema) (kernel.Options, error) {
	var sortColumns []int
	for _, f := range m.SortOrder().Fields() {
		if f.Transform.PreservesOrder() {
			sortColumns = append(sortColumns, f.SourceID())
		}
	}
	return kernel.DataOptions(kernel.Respelled(m.Properties()), schema, sortColumns)
}

// A Namer creates files with unique names. It is safe for concurrent use.
type Namer struct {
	fs     fileio.FS
	layout layout
	prefix string
	count  atomic.Int64
}

// NewNamer returns a namer of files like data/PARTITION/PREFIX-UUID-00001.parquet.
func NewNamer(fs fileio.FS, m table.Metadata, prefix string) *Namer {
	return &Namer{fs: fs, layout: newLayout(m), prefix: prefix + "-" + uuid.NewString()}
}

// Create starts the next file, in a partition's directory, and returns its location.
func (n *Namer) Create(ctx context.Context, part partition.Tuple, suffix string) (string, fileio.Writer, error) {
	name := fmt.Sprintf("%s-%05d%s", n.prefix, n.count.Add(1), suffix)
	location := n.layout.locate(part.Dir(), name)
	w, err := n.fs.Create(ctx, location)
	return location, w, err
}
