package wire

import (
	"io"

	"github.com/dolthub/vitess/go/mysql"
)

// An upload is the file of a LOAD DATA LOCAL, as the client sends it.
type upload struct {
	io.ReadCloser
	commands *commandReader
}

// fileOpener returns a function that asks the client for a file. The file must be closed before
// anything else is sent to the client.
func fileOpener(c *mysql.Conn) func(name string) (io.ReadCloser, error) {
	return func(name string) (io.ReadCloser, error) {
		commands := connectionOf(c).commands
		commands.uploading = true
		file, err := c.LoadInfile(name)
		if err != nil {
			commands.uploading = false
			return nil, err
		}
		return upload{ReadCloser: file, commands: commands}, nil
	}
}

// Close waits for the rest of the file, since the protocol cannot stop a client that has begun.
func (u upload) Close() error {
	err := u.ReadCloser.Close()
	u.commands.uploading = false
	return err
}
