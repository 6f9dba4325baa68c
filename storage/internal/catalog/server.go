package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go/table"
)

// Anywhere is the location of a new table whose Server is to choose one.
const Anywhere = "anywhere"

// ErrNoStaging says that a Server cannot draft a table.
var ErrNoStaging = errors.New("the catalog cannot stage a table")

// A Server is a catalog that keeps the tables' metadata files itself, and so differs in three ways.
//
// It chooses where a new table goes. Its DropAt deletes the table's files too, unless their
// store keeps deleted files. And its Commit lands on base or on any later version with the same definition, in which
// base's refs have not moved: see Between for what else may have happened.
type Server interface {
	Catalog
	// Stage drafts a table that is defined as m, but has the ids, and perhaps the
	// location, that the server gives it.
	Stage(ctx context.Context, name Name, m table.Metadata) (*Draft, error)
	// Owns reports whether a location outside any warehouse is still one that only this catalog gives out.
	Owns(location string) bool
	// IsNessie reports whether the server is Nessie, which shows one of many branches that share their files.
	IsNessie() bool
	// TakesCommits reports whether the server offers to change tables.
	TakesCommits() bool
}

// Between returns the versions of a table that came after base and before next,
// newest first. It follows each one's log, which may name only the one before.
func Between(ctx context.Context, base, next State) (between []State, _ error) {
	const most = 50
	for at := next; at.Location != base.Location; {
		log := slices.Collect(at.Metadata.PreviousFiles())
		if len(log) == 0 || len(between) == most {
			return nil, fmt.Errorf("the log of %s does not lead back to %s", at.Location, base.Location)
		}
		previous := log[len(log)-1].MetadataFile
		if previous == base.Location {
			break
		}
		var err error
		if at, err = Read(ctx, next.Files, next.Name, previous); err != nil {
			return nil, err
		}
		between = append(between, at)
	}
	return between, nil
}
