package catalog

import (
	"bytes"

	"github.com/sinter/sinter/internal/fault"
)

// StagingPrefix begins the name of the folder, beside a table's metadata files, in which
// Sinter and Spark stage the edited files of a copy.
const StagingPrefix = "copy-table-staging-"

// EditJSON returns the contents of a metadata file after an edit of its text. It leaves them compressed if they are.
func EditJSON(location string, data []byte, edit func(text []byte) ([]byte, error)) ([]byte, error) {
	if !bytes.HasPrefix(data, gzipMagic) {
		return edit(data)
	}
	text, err := decompress(data)
	if err != nil {
		return nil, fault.Errorf(fault.ErrDamaged, "metadata file %s is damaged: %w", location, err)
	}
	text, err = edit(text)
	if err != nil {
		return nil, err
	}
	return compress(text)
}
