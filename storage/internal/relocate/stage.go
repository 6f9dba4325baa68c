package relocate

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"io/fs"
	"strings"
	"sync"

	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/spill"
)

// fileListName is Spark's name for the list of files to copy.
const fileListName = "file-list"

// stagingDir returns the given directory or else, like Spark, a new one beside the table's metadata file.
func stagingDir(state catalog.State, given string) string {
	if given != "" {
		return strings.TrimSuffix(given, "/")
	}
	return state.Location[:strings.LastIndex(state.Location, "/")+1] + catalog.StagingPrefix + uuid.NewString()
}

// AmongData reports whether a directory lies among a table's files, other than in its metadata directory.
func AmongData(m table.Metadata, dir string) bool {
	var paths fileio.Resolver
	inMetadataDir := paths.Dir(catalog.MetadataDir(m)).Contains(paths.Dir(dir))
	return !inMetadataDir && cleanup.Owned(m)(fileio.Join(dir, fileListName))
}

// A stage is the directory of the rewritten files. Each has the path there that its original has
// below the source prefix. A stage replaces no file but an earlier file list, wherever it has been put.
type stage struct {
	files fileio.FS
	move  move
	// used says that the directory had files before.
	used bool

	mu      sync.Mutex
	created spill.List[string]
}

func newStage(ctx context.Context, files fileio.FS, sourcePrefix, dir string) (*stage, error) {
	used, err := fileio.HoldsFiles(ctx, files, dir, func(string) bool { return false })
	if err != nil {
		return nil, err
	}
	return &stage{files: files, move: move{from: sourcePrefix, to: dir}, used: used}, nil
}

// write stages the rewritten form of a file, unless an earlier run has. It is safe for concurrent use.
func (s *stage) write(ctx context.Context, original string, data []byte) error {
	location, err := s.move.must("a file", original)
	if err != nil {
		return err
	}
	if s.used {
		staged, err := s.files.Read(ctx, location)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case bytes.Equal(staged, data):
			return nil
		default:
			return fault.Errorf(fault.ErrRefused,
				"%s exists with other contents, and Sinter overwrites no file; give an empty staging location",
				location)
		}
	}

	w, err := s.create(ctx, location)
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Close()
}

// create starts a file, and remembers it.
func (s *stage) create(ctx context.Context, location string) (fileio.Writer, error) {
	w, err := s.files.Create(ctx, location)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.created.Add(location); err != nil {
		w.Abort()
		return nil, err
	}
	return w, nil
}

// writeFileList writes a line of CSV for each file: where it is, and where it has to go. No file comes
// before one that it names, so a copy that is made in this order is whole when its metadata file arrives.
func (s *stage) writeFileList(ctx context.Context, files *spill.List[file], toTarget move) (string, error) {
	location := fileio.Join(s.move.to, fileListName)
	if s.used {
		if err := s.files.Remove(ctx, location); err != nil {
			return "", err
		}
	}
	w, err := s.create(ctx, location)
	if err != nil {
		return "", err
	}
	defer w.Abort()

	lines := csv.NewWriter(w)
	err = files.Each(ctx, func(f file) error {
		// The plan has checked the prefix.
		target, _ := toTarget.apply(f.Path)
		source := f.Path
		if f.Kind.Rewritten() {
			source, _ = s.move.apply(f.Path)
		}
		return lines.Write([]string{source, target})
	})
	if err != nil {
		return "", err
	}
	lines.Flush()
	if err := lines.Error(); err != nil {
		return "", err
	}
	return location, w.Close()
}

// close ends the staging. If that has failed, it removes the files that it has created, as far as it can.
func (s *stage) close(ctx context.Context, failed bool) {
	defer s.created.Close()
	if !failed {
		return
	}
	ctx = context.WithoutCancel(ctx)
	_ = spill.InBatches(ctx, s.created.Each, batchSize, func(locations []string) error { // The first error says more.
		s.files.RemoveMany(ctx, locations, 0, func() {})
		return nil
	})
	if !s.used {
		s.files.RemoveEmptyDirs(s.move.to)
	}
}
