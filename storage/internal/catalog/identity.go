package catalog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// An Identity says which table a metadata file belongs to.
type Identity struct{ UUID, Location string }

// Identify reads the identity in a metadata file. Writers put it near the start, which
// spares reading the table's whole history. That of a missing or damaged file is empty.
func Identify(ctx context.Context, files fileio.FS, file string) (Identity, error) {
	const headBytes = 4 << 10
	if f, err := files.Open(ctx, file); err == nil {
		head := make([]byte, headBytes)
		n, _ := f.ReadAt(head, 0) // A failure shows below.
		_ = f.Close()
		if id := parseIdentity(head[:n]); id.UUID != "" && id.Location != "" {
			return id, nil
		}
	}
	data, err := ReadJSON(ctx, files, file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fault.ErrDamaged) {
		return Identity{}, err
	}
	return parseIdentity(data), nil
}

// parseIdentity stops at the first error, so data may be just the start of a file.
func parseIdentity(data []byte) (id Identity) {
	d := json.NewDecoder(bytes.NewReader(data))
	if _, err := d.Token(); err != nil {
		return id
	}
	for id.UUID == "" || id.Location == "" {
		key, err := d.Token()
		if err != nil {
			break
		}
		var into any = new(json.RawMessage)
		switch key {
		case "table-uuid", "view-uuid":
			into = &id.UUID
		case "location":
			into = &id.Location
		}
		if d.Decode(into) != nil {
			break
		}
	}
	return id
}
