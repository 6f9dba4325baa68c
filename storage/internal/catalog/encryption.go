package catalog

import (
	"context"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// EncryptionKeyID is the table property that names the key of an encrypted table.
const EncryptionKeyID = "encryption.key-id"

// Encrypted reports whether the data files, delete files and manifests of a table must be encrypted.
func Encrypted(m table.Metadata) bool {
	_, named := m.Properties()[EncryptionKeyID]
	return named || HasEncryptionKeys(m)
}

// HasEncryptionKeys reports whether a writer has stored encryption keys in a table's metadata.
func HasEncryptionKeys(m table.Metadata) bool {
	for range m.EncryptionKeys() {
		return true
	}
	return false
}

// CheckUnencrypted refuses to add files to an encrypted table, because Sinter writes only plaintext.
func CheckUnencrypted(name Name, m table.Metadata) error {
	if !Encrypted(m) {
		return nil
	}
	return fault.Errorf(fault.ErrUnsupported,
		"%s is encrypted (it has %s or encryption keys), and Sinter would write plaintext; "+
			"use an engine that has the table's key", name, EncryptionKeyID)
}

// GuardFiles returns the state as it is, unless the table is encrypted. Then the
// state's Files refuse to create any file.
func (s State) GuardFiles() State {
	if err := CheckUnencrypted(s.Name, s.Metadata); err != nil {
		s.Files = refusingFS{FS: s.Files, refusal: err}
	}
	return s
}

// A refusingFS is an FS in which no file can be created.
type refusingFS struct {
	fileio.FS
	refusal error
}

func (fs refusingFS) Create(context.Context, string) (fileio.Writer, error) {
	return nil, fs.refusal
}
