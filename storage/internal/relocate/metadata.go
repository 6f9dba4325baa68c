package relocate

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
)

// metadataPaths are the places in a metadata file that hold a location.
var metadataPaths = []struct {
	what string
	keys []string
}{
	{"the table's location", []string{"location"}},
	{"a manifest list", []string{"snapshots", "manifest-list"}},
	{"a manifest", []string{"snapshots", "manifests"}},
	{"an earlier metadata file", []string{"metadata-log", "metadata-file"}},
	{"a statistics file", []string{"statistics", "statistics-path"}},
	{"a partition statistics file", []string{"partition-statistics", "statistics-path"}},
	{"write.data.path", []string{"properties", "write.data.path"}},
	{"write.metadata.path", []string{"properties", "write.metadata.path"}},
	{"write.object-storage.path", []string{"properties", "write.object-storage.path"}},
	{"write.folder-storage.path", []string{"properties", "write.folder-storage.path"}},
}

// metadata returns the text of a metadata file with its locations moved.
func (m move) metadata(text []byte) ([]byte, error) {
	editor := jsonEditor{text: string(text)}
	for _, place := range metadataPaths {
		err := editor.replace(place.keys, func(location string) (string, error) { return m.must(place.what, location) })
		if err != nil {
			return nil, err
		}
	}
	return editor.result(), nil
}

// versionsOf returns the metadata files in a version's log, oldest first, and then its own.
func versionsOf(state catalog.State) []string {
	var versions []string
	for entry := range state.Metadata.PreviousFiles() {
		versions = append(versions, entry.MetadataFile)
	}
	return append(versions, state.Location)
}

// findVersion reads the version of a table that has a metadata file of some name or location.
func findVersion(ctx context.Context, current catalog.State, name string) (catalog.State, error) {
	versions := versionsOf(current)
	isNamed := func(location string) bool { return location == name || path.Base(location) == name }
	i := slices.IndexFunc(versions, isNamed)
	if i < 0 {
		return catalog.State{}, fault.Errorf(fault.ErrInvalid,
			"the metadata log of %s has no file %q; its metadata_log_entries table lists them", current.Name, name)
	}
	state, err := catalog.Read(ctx, current.Files, current.Name, versions[i])
	if errors.Is(err, fs.ErrNotExist) {
		return state, fault.Errorf(fault.ErrInvalid, "the metadata file %s has been deleted", versions[i])
	}
	return state, err
}

// statisticsOf returns the sizes of a version's statistics files, of both kinds, by location.
func statisticsOf(m table.Metadata) map[string]int64 {
	sizes := map[string]int64{}
	for f := range m.Statistics() {
		sizes[f.StatisticsPath] = f.FileSizeInBytes
	}
	for f := range m.PartitionStatistics() {
		sizes[f.StatisticsPath] = f.FileSizeInBytes
	}
	return sizes
}
