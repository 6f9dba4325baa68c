package catalog

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
	"github.com/klauspost/compress/gzip"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/metafile"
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

	text, err := ReadJSON(ctx, fs, location)
	if err != nil {
		return s, err
	}
	s.Metadata, err = metafile.Parse(text)
	if err != nil {
		return s, fault.Errorf(fault.ErrDamaged, "metadata file %s cannot be parsed: %w", location, err)
	}
	return s, nil
}

// write writes the metadata file of a state, and fills in its location. For a
// new table, previous has no metadata.
func (s *State) write(ctx context.Context, fs fileio.FS, previous State) error {
	codec, err := CodecOf(s.Metadata)
	if err != nil {
		return err
	}
	data, extension, err := codec.Encode(s.Metadata)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%05d-%s%s", Version(previous.Location)+1, uuid.New(), extension)
	s.Location = fileio.Join(MetadataDir(s.Metadata), name)
	return fileio.WriteFile(ctx, fs, s.Location, data)
}

// A Codec says how a metadata file is compressed.
type Codec struct{ gzip bool }

// CodecOf returns the codec that a table's properties ask for.
func CodecOf(m table.Metadata) (Codec, error) {
	name := m.Properties().Get(table.MetadataCompressionKey, "none")
	switch strings.ToLower(name) {
	case "none":
		return Codec{}, nil
	case "gzip":
		return Codec{gzip: true}, nil
	}
	return Codec{}, fault.Errorf(fault.ErrInvalid,
		"%s is %q; it must be none or gzip", table.MetadataCompressionKey, name)
}

// Encode returns the contents of a metadata file, and how the file's name ends.
func (c Codec) Encode(m table.Metadata) (data []byte, extension string, err error) {
	text, err := metafile.Encode(m)
	if err != nil {
		return nil, "", err
	}
	if !c.gzip {
		return text, ".metadata.json", nil
	}
	data, err = compress(text)
	if err != nil {
		return nil, "", fmt.Errorf("compress metadata: %w", err)
	}
	return data, ".gz.metadata.json", nil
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

	// The last four bytes give the text's length. They may be damaged, so they count only as far as is likely.
	const maxRatio = 32
	size := int(binary.LittleEndian.Uint32(data[len(data)-4:]))
	var text bytes.Buffer
	text.Grow(min(size, maxRatio*len(data)) + bytes.MinRead)
	_, err = text.ReadFrom(r)
	return text.Bytes(), err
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
