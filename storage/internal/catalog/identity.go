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
type Identity struct {
	UUID     string
	Location string // the table's folder
}

// Identify reads the identity in a metadata file. Writers put it near the start, so
// usually the table's whole history need not be read. A missing or damaged file has
// an empty identity.
func Identify(ctx context.Context, files fileio.FS, file string) (Identity, error) {
	if id := parseIdentity(readHead(ctx, files, file)); id.complete() {
		return id, nil
	}

	data, err := ReadJSON(ctx, files, file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fault.ErrDamaged) {
		return Identity{}, err
	}
	return parseIdentity(data), nil
}

func (id Identity) complete() bool { return id.UUID != "" && id.Location != "" }

// readHead returns as much as it can get of a file's first bytes. It reports no error,
// because the caller goes on to read the whole file, and meets the error then.
func readHead(ctx context.Context, files fileio.FS, file string) []byte {
	const headBytes = 4 << 10
	f, err := files.Open(ctx, file)
	if err != nil {
		return nil
	}
	defer f.Close()
	head := make([]byte, headBytes)
	n, _ := f.ReadAt(head, 0)
	return head[:n]
}

// parseIdentity returns what it has found by the first error, so data may be just the start of a file.
func parseIdentity(data []byte) Identity {
	var id Identity
	d := json.NewDecoder(bytes.NewReader(data))
	if _, err := d.Token(); err != nil { // the opening brace
		return id
	}
	for !id.complete() {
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
		if err := d.Decode(into); err != nil {
			break
		}
	}
	return id
}
