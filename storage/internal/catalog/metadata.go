package catalog

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// MetadataDir returns where a table's metadata files and manifests go.
func MetadataDir(m table.Metadata) string {
	return m.Properties().Get(table.WriteMetadataPathKey, fileio.Join(m.Location(), "metadata"))
}

// ReadJSON returns the JSON text of a metadata file, which may be compressed.
func ReadJSON(ctx context.Context, fs fileio.FS, location string) ([]byte, error) {
	data, err := fileio.ReadFile(ctx, fs, location)
	if err != nil || !bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		return data, err
	}
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(r)
	}
	if err != nil {
		return nil, fault.Errorf(fault.ErrDamaged, "metadata file %s is damaged: %w", location, err)
	}
	return data, nil
}

func readMetadata(ctx context.Context, fs fileio.FS, location string) (m table.Metadata, err error) {
	defer fault.Recover(&err)
	data, err := ReadJSON(ctx, fs, location)
	if err != nil {
		return nil, err
	}
	if m, err = table.ParseMetadataBytes(data); err != nil {
		return nil, fault.Errorf(fault.ErrDamaged, "metadata file %s cannot be parsed: %w", location, err)
	}
	return m, nil
}

// writeMetadata writes the metadata file that follows previous, which is "" for
// a new table.
func writeMetadata(ctx context.Context, fs fileio.FS, m table.Metadata, previous string) (string, error) {
	data, err := json.Marshal(m)
	if err != nil {
		return "", fmt.Errorf("encode metadata: %w", err)
	}
	extension := ".metadata.json"
	switch codec := m.Properties().Get(table.MetadataCompressionKey, "none"); strings.ToLower(codec) {
	case "none":
	case "gzip":
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write(data)
		if err = errors.Join(err, w.Close()); err != nil {
			return "", fmt.Errorf("compress metadata: %w", err)
		}
		data, extension = packed.Bytes(), ".gz"+extension
	default:
		return "", fault.Errorf(fault.ErrInvalid, "%s is %q; it must be none or gzip", table.MetadataCompressionKey, codec)
	}
	location := fileio.Join(MetadataDir(m), fmt.Sprintf("%05d-%s%s", nextVersion(previous), uuid.New(), extension))
	return location, fileio.WriteFile(ctx, fs, location, data)
}

// nextVersion counts on from a name such as 00007-UUID.metadata.json.
func nextVersion(previous string) int {
	digits, _, _ := strings.Cut(path.Base(previous), "-")
	version, err := strconv.Atoi(digits)
	if err != nil {
		return 0
	}
	return version + 1
}
