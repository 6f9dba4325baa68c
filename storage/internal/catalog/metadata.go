package catalog

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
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

// gzipMagic begins every gzip stream.
var gzipMagic = []byte{0x1f, 0x8b}

// MetadataDir returns where a table's metadata files and manifests go.
func MetadataDir(m table.Metadata) string {
	return m.Properties().Get(table.WriteMetadataPathKey, fileio.Join(m.Location(), "metadata"))
}

// ReadJSON returns the JSON text of a metadata file, which may be compressed.
func ReadJSON(ctx context.Context, fs fileio.FS, location string) ([]byte, error) {
	data, err := fs.Read(ctx, location)
	if err != nil || !bytes.HasPrefix(data, gzipMagic) {
		return data, err
	}
	data, err = decompress(data)
	if err != nil {
		return nil, fault.Errorf(fault.ErrDamaged, "metadata file %s is damaged: %w", location, err)
	}
	return data, nil
}

// Read returns the state that a metadata file holds, under a name. With an error,
// the state still has its name and location.
func Read(ctx context.Context, fs fileio.FS, name Name, location string) (s State, err error) {
	defer fault.Recover(&err)
	s = State{Name: name, Location: location, Files: fs}

	s.json, err = ReadJSON(ctx, fs, location)
	if err != nil {
		return s, err
	}
	s.Metadata, err = table.ParseMetadataBytes(s.json)
	if err != nil {
		return s, fault.Errorf(fault.ErrDamaged, "metadata file %s cannot be parsed: %w", location, err)
	}
	return s, nil
}

// write writes the metadata file of a state, and fills in its location. For a
// new table, previous has no metadata.
func (s *State) write(ctx context.Context, fs fileio.FS, previous State) error {
	data, extension, err := s.Encode(previous)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%05d-%s%s", Version(previous.Location)+1, uuid.New(), extension)
	s.Location = fileio.Join(MetadataDir(s.Metadata), name)
	return fileio.WriteFile(ctx, fs, s.Location, data)
}

// Encode returns the contents of a state's metadata file, and how the file's name ends.
// The parts that have not changed since previous are copied from its text.
func (s *State) Encode(previous State) (data []byte, extension string, err error) {
	text, err := json.Marshal(s.Metadata)
	if err != nil {
		return nil, "", fmt.Errorf("encode metadata: %w", err)
	}
	text, err = markFloats(text)
	if err != nil {
		return nil, "", fmt.Errorf("encode metadata: %w", err)
	}
	if previous.json != nil {
		text = preserve(previous.json, text)
	}

	s.json = text
	return s.Pack(s.Metadata)
}

// Pack is Encode for a state that has been encoded already. It compresses the text
// as the properties of m ask, which need not be the state's own metadata.
func (s *State) Pack(m table.Metadata) (data []byte, extension string, err error) {
	codec := m.Properties().Get(table.MetadataCompressionKey, "none")
	switch strings.ToLower(codec) {
	case "none":
		return s.json, ".metadata.json", nil
	case "gzip":
		data, err := compress(s.json)
		if err != nil {
			return nil, "", fmt.Errorf("compress metadata: %w", err)
		}
		return data, ".gz.metadata.json", nil
	}
	return nil, "", fault.Errorf(fault.ErrInvalid,
		"%s is %q; it must be none or gzip", table.MetadataCompressionKey, codec)
}

func compress(data []byte) ([]byte, error) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := w.Write(data); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return packed.Bytes(), nil
}

func decompress(data []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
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
