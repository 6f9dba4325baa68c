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
	data, err := fs.Read(ctx, location)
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

// Read returns the state that a metadata file holds, under a name.
func Read(ctx context.Context, fs fileio.FS, name Name, location string) (State, error) {
	s := State{Name: name, Location: location, Files: fs}
	err := s.read(ctx)
	return s, err
}

// read fills in a state from the metadata file at its location.
func (s *State) read(ctx context.Context) (err error) {
	defer fault.Recover(&err)
	if s.json, err = ReadJSON(ctx, s.Files, s.Location); err != nil {
		return err
	}
	if s.Metadata, err = table.ParseMetadataBytes(s.json); err != nil {
		return fault.Errorf(fault.ErrDamaged, "metadata file %s cannot be parsed: %w", s.Location, err)
	}
	return nil
}

// write writes the metadata file of a state, and fills in its location. For a
// new table, previous is the zero State.
func (s *State) write(ctx context.Context, fs fileio.FS, previous State) error {
	data, extension, err := s.Encode(previous)
	if err != nil {
		return err
	}
	s.Location = fileio.Join(MetadataDir(s.Metadata), fmt.Sprintf("%05d-%s%s", Version(previous.Location)+1, uuid.New(), extension))
	return fileio.WriteFile(ctx, fs, s.Location, data)
}

// Encode returns the contents of a state's metadata file, and how its name ends.
func (s *State) Encode(previous State) (data []byte, extension string, err error) {
	if s.json, err = json.Marshal(s.Metadata); err == nil {
		s.json, err = markFloats(s.json)
	}
	if err == nil && previous.json != nil {
		s.json = preserve(previous.json, s.json)
	}
	if err != nil {
		return nil, "", fmt.Errorf("encode metadata: %w", err)
	}
	return s.Pack(s.Metadata)
}

// Pack compresses what Encode has made as m's properties ask.
func (s *State) Pack(m table.Metadata) (data []byte, extension string, _ error) {
	data = s.json
	extension = ".metadata.json"
	switch codec := m.Properties().Get(table.MetadataCompressionKey, "none"); strings.ToLower(codec) {
	case "none":
	case "gzip":
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write(data)
		if err = errors.Join(err, w.Close()); err != nil {
			return nil, "", fmt.Errorf("compress metadata: %w", err)
		}
		data = packed.Bytes()
		extension = ".gz" + extension
	default:
		return nil, "", fault.Errorf(fault.ErrInvalid, "%s is %q; it must be none or gzip", table.MetadataCompressionKey, codec)
	}
	return data, extension, nil
}

// Version returns the number in a name such as 00007-UUID.metadata.json or v7.metadata.json, or else -1.
func Version(location string) int {
	if version := FolderVersion(location); version >= 0 {
		return version
	}
	digits, _, _ := strings.Cut(path.Base(location), "-")
	version, err := strconv.Atoi(digits)
	if err != nil {
		return -1
	}
	return version
}
