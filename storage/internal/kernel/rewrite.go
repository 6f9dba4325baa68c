package kernel

import (
	"context"
	"errors"
	"io"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/budget"
)

var errPending = errors.New("kernel: pending")

// A Job merges Inputs into files of Schema. The outputs hold the surviving
// rows in input order, so a row's new position follows from counts alone.
type Job struct {
	// Schema includes the row lineage fields when they are to be written.
	Schema  *iceberg.Schema
	Options Options
	Inputs  []Source
	// TargetSize is the size near which an output ends; 0 means one output.
	// MaxSize, above it, is what the last output may grow to rather than leave
	// a small remainder. No output is created when no row survives.
	TargetSize, MaxSize int64
	// Create opens the next output. Rewrite closes each one that it finishes.
	// After an error the caller closes and removes whatever Create gave out.
	Create func(ctx context.Context) (io.WriteCloser, error)
	Budget *budget.Budget
	// Progress, if set, is told of input bytes as they are finished.
	Progress func(bytes int64)
}

// Paths counts the compressed input bytes that took each path.
type Paths struct {
	Spliced, Copied, Reencoded, Fallback int64
}

// Rewrite runs the job and returns its outputs in the order of creation.
func Rewrite(ctx context.Context, job Job) ([]Output, Paths, error) { return nil, Paths{}, errPending }
