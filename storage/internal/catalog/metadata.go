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

// Read returns the state that a metadata file holds, under a name.
func Read(ctx context.Context, fs fileio.FS, name Name, location string) (State, error) {
	s := State{Name: name, Location: location}
	err := s.read(ctx, fs)
	return s, err
}

// read fills in a state from the metadata file at its location.
func (s *State) read(ctx context.Context, fs fileio.FS) (err error) {
	defer fault.Recover(&err)
	if s.json, err = ReadJSON(ctx, fs, s.Location); err != nil {
		return err
	}
	if s.Metadata, err = table.ParseMetadataBytes(s.json); err != nil {
		return fault.Errorf(fault.ErrDamaged, "metadata file %s cannot be parsed: %w", s.Location, err)
	}
	return nil
}

// write writes the metadata file of a state, and fills in its location. For a
// new table, previous is the zero State.
func (s *State) write(ctx context.Context, fs fileio.FS, previous State) (err error) {
	m := s.Metadata
	if s.json, err = json.Marshal(m); err == nil && previous.json != nil {
		s.json, err = preserve(previous.json, s.json)
	}
	if err != nil {
		return fmt.Errorf("encode metadata: %w", err)
	}
	data := s.json
	extension := ".metadata.json"
	switch codec := m.Properties().Get(table.MetadataCompressionKey, "none"); strings.ToLower(codec) {
	case "none":
	case "gzip":
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write(data)
		if err = errors.Join(err, w.Close()); err != nil {
			return fmt.Errorf("compress metadata: %w", err)
		}
		data, extension = packed.Bytes(), ".gz"+extension
	default:
		return fault.Errorf(fault.ErrInvalid, "%s is %q; it must be none or gzip", table.MetadataCompressionKey, codec)
	}
	s.Location = fileio.Join(MetadataDir(m), fmt.Sprintf("%05d-%s%s", nextVersion(previous.Location), uuid.New(), extension))
	return fileio.WriteFile(ctx, fs, s.Location, data)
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
